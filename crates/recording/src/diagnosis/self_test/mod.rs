//! Records a kernel of known work in each way, as `record` would, and compares with the answers.

mod counters;
pub mod known_work;
mod sampling;
mod tracing;

use std::collections::BTreeSet;
use std::process::{Command, Stdio};

use anyhow::{Context, bail, ensure};
use capture::{Exit, Kernel, Process, Severity};
use formats::Temporary;

pub use counters::mark_dead_counters;

use self::known_work::Size;
use super::{Check, Verdict};
use crate::run::Recording;

pub fn checks() -> Vec<Check> {
    if let Some(obstacle) = super::obstacle() {
        return vec![Check::new("GPU", Verdict::Broken, obstacle)];
    }
    let or_failure = |subject, checks: anyhow::Result<Vec<Check>>| {
        checks.unwrap_or_else(|error| vec![outcome(subject, Err(error))])
    };
    let size = match size() {
        Ok(size) => size,
        Err(error) => return vec![outcome("GPU", Err(error))],
    };
    let mut checks = or_failure("Tracing", tracing::checks(size));
    checks.extend(or_failure("Counters", counters::checks(size)));
    checks.extend(sampling::checks(size));
    checks
}

/// In a process of its own, so that this one holds no GPU while the others run.
fn size() -> anyhow::Result<Size> {
    let mut command = Command::new(std::env::current_exe()?);
    let output = command.args(["doctor", "--size-known-work"]).stderr(Stdio::inherit()).output()?;
    let step = String::from_utf8_lossy(&output.stdout).trim().parse();
    Ok(Size(step.ok().context("the test program failed unrecorded, and says why above")?))
}

fn outcome(subject: impl Into<String>, result: anyhow::Result<String>) -> Check {
    match result {
        Ok(detail) => Check::new(subject, Verdict::Works, detail),
        Err(error) => Check::new(subject, Verdict::Broken, format!("{error:#}")),
    }
}

struct Run {
    process: Process,
    size: Size,
    /// Holds the code objects.
    _folder: Temporary,
}

impl Run {
    fn record(size: Size, prepare: impl FnOnce(&mut Recording)) -> anyhow::Result<Self> {
        let command = vec![
            std::env::current_exe()?.into(),
            "doctor".into(),
            format!("--known-work={}", size.0).into(),
        ];
        let (mut recording, folder) =
            (Recording { command, ..Recording::default() }, Temporary::folder()?);
        prepare(&mut recording);
        let mut recorded = recording.run(folder.path())?;
        ensure!(recorded.exit == Exit::Code(0), "the test program failed, and says why above");
        let process = recorded.capture.processes.pop().context("nothing was recorded")?;
        if let Some(loss) =
            process.tables.losses.iter().find(|loss| loss.severity == Severity::Lost)
        {
            bail!("{}", &process.strings[loss.message]);
        }
        let run = Self { process, size, _folder: folder };
        ensure!(run.kernels().next().is_some(), "the kernel ran, but was not recorded");
        Ok(run)
    }

    /// Without those that the runtime launches for itself.
    fn kernels(&self) -> impl Iterator<Item = &Kernel> {
        let kernels = self.process.tables.kernels.iter();
        kernels.filter(|kernel| self.process.kernel_name(kernel) == known_work::KERNEL)
    }

    fn devices(&self) -> BTreeSet<u32> {
        self.kernels().map(|kernel| self.process.launch(kernel).device).collect()
    }
}
