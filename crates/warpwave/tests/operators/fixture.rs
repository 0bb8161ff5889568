use std::path::PathBuf;
use std::process::Command;

use capture::OperatorId;
use capture::*;
use tempfile::TempDir;

use crate::support::warpwave;

/// A capture that a test builds row by row.
#[derive(Default)]
pub struct Fixture {
    pub process: Process,
    clock_ns: u64,
}

pub struct Saved(TempDir);

impl Fixture {
    /// Adds the operators of `path`, the first at `location`, and returns the id of the last.
    pub fn operator(&mut self, path: &str, location: &str) -> OperatorId {
        let (file, line) = location.split_once(':').unwrap_or(("", "0"));
        let (mut file, line) = (self.process.strings.intern(file), line.parse().unwrap());
        let mut parent_id = None;
        for name in path.split('/') {
            let kind = if name.starts_with("triton") {
                OperatorKind::Triton
            } else {
                OperatorKind::Operator
            };
            let name = self.process.strings.intern(name);
            let operators = &mut self.process.tables.operators;
            operators.push(Operator { parent_id, name, kind, file, line, ..Operator::default() });
            (parent_id, file) = (Some(OperatorId::from_index(operators.len() - 1)), Text::EMPTY);
        }
        parent_id.unwrap()
    }

    /// Adds a call of an operator and of each around it, and returns its attribution.
    pub fn call(&mut self, operator_id: OperatorId) -> Attribution {
        let parent = self.process.tables.operators[operator_id.index()].parent_id;
        let parent_call_id = parent.and_then(|parent| self.call(parent).call_id);
        let id = self.process.tables.operator_calls.len() as u64;
        let call = OperatorCall { operator_id, id, parent_call_id, ..OperatorCall::default() };
        self.process.tables.operator_calls.push(call);
        Attribution { operator_id, call_id: Some(id), ..Attribution::default() }
    }

    /// Adds a kernel whose dispatch id is also its correlation id, and returns that.
    pub fn kernel(&mut self, name: &str, duration_ns: u64, graph_node_id: Option<u64>) -> u32 {
        let name = self.process.strings.intern(name);
        let launch_id =
            self.process.intern_launch(Launch { name, graph_node_id, ..Launch::default() });
        let (dispatch_id, start_ns) = (self.process.tables.kernels.len() as u32 + 1, self.clock_ns);
        self.clock_ns += duration_ns;
        let (end_ns, correlation_id) = (self.clock_ns, dispatch_id.into());
        self.process.tables.kernels.push(Kernel {
            start_ns,
            end_ns,
            correlation_id,
            dispatch_id,
            launch_id,
        });
        dispatch_id
    }

    /// One call of `path` that launches a kernel for each duration.
    pub fn launch(&mut self, path: &str, location: &str, kernel: &str, durations_ns: &[u64]) {
        let operator_id = self.operator(path, location);
        let call = self.call(operator_id);
        for &duration_ns in durations_ns {
            let correlation_id = Some(self.kernel(kernel, duration_ns, None).into());
            self.process.tables.attributions.push(Attribution { correlation_id, ..call });
        }
    }

    pub fn save(self) -> Saved {
        let saved = Saved(TempDir::new().unwrap());
        storage::write(&Capture { processes: vec![self.process] }, saved.0.path(), &NoProgress)
            .unwrap();
        saved
    }
}

impl Saved {
    pub fn path(&self) -> PathBuf {
        self.0.path().to_owned()
    }

    pub fn verb(&self, verb: &str, arguments: &[&str]) -> Command {
        let mut command = warpwave();
        command.arg(verb).arg(self.path()).args(arguments).env("COLUMNS", "200");
        command
    }
}

/// Each row of a command's CSV, with the cells of `columns` joined by `|`.
#[track_caller]
pub fn cells(command: &mut Command, columns: &[&str]) -> Vec<String> {
    let rows = crate::support::Run::run(command.args(["--format", "csv"])).succeeds().csv();
    let joined = |row: &crate::support::CsvRow| {
        columns.iter().map(|&key| &*row[key]).collect::<Vec<_>>().join("|")
    };
    rows.iter().map(joined).collect()
}
