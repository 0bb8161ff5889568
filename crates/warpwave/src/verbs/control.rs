//! `warpwave start` and `warpwave stop`.

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use formats::{OutputFolder, Outputs, Set};
use recording::control::PausedRecording;
use recording::interrupt::Held;

use super::record::summarise;
use crate::output::say;
use crate::progress::Bar;

#[derive(clap::Args)]
pub struct Start {
    /// Stop after this long, as `warpwave stop` would
    #[arg(long, value_name = "TIME", value_parser = crate::duration::parse)]
    duration: Option<Duration>,
    #[command(flatten)]
    stop: Stop,
}

#[derive(clap::Args)]
pub struct Stop {
    /// The folder that the program is being recorded into, or its process id
    #[arg(value_name = "DIR|PID")]
    target: PathBuf,
    /// Where to keep the window [default: DIR-window-1, DIR-window-2, …]
    #[arg(short, long, value_name = "FOLDER")]
    output: Option<PathBuf>,
}

impl Start {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        if let (Some(output), None) = (&self.stop.output, self.duration) {
            let cause = format!("-o {} needs --duration; else give it to `stop`", output.display());
            return Err(crate::failure::UsageError(cause).into());
        }
        let recording = self.stop.find()?;
        let Some(duration) = self.duration else {
            recording.start()?;
            say(&format!("collecting. To stop, run: warpwave stop {}", self.stop.target.display()));
            return Ok(ExitCode::SUCCESS);
        };
        // An interrupt ends the window early, and takes effect once that is kept.
        let (interrupts, output) = (Held::new(), self.stop.output()?);
        recording.start()?;
        interrupts.sleep(duration);
        keep_window(&recording, output)
    }
}

impl Stop {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let (recording, output) = (self.find()?, self.output()?);
        let _interrupts = Held::new();
        keep_window(&recording, output)
    }

    /// Comes first, so that a window is not spent on a name that is taken.
    fn output(&self) -> formats::Result<Option<OutputFolder>> {
        self.output.as_deref().map(new_capture).transpose()
    }

    fn find(&self) -> anyhow::Result<PausedRecording> {
        match self.target.to_str().and_then(|pid| pid.parse().ok()) {
            Some(pid) if !self.target.is_dir() => PausedRecording::of_process(pid),
            _ => PausedRecording::in_folder(&self.target),
        }
    }
}

fn keep_window(
    recording: &PausedRecording,
    output: Option<OutputFolder>,
) -> anyhow::Result<ExitCode> {
    let (window, capture) = recording.stop()?;
    let output =
        output.map_or_else(|| new_capture(&window_folder(&recording.folder, window)), Ok)?;
    capture::storage::write(&capture, output.staged_path(), &Bar::default())?;
    let folder = output.path().to_owned();
    output.finish()?;
    summarise(&capture, &folder);
    Ok(ExitCode::SUCCESS)
}

fn new_capture(folder: &Path) -> formats::Result<OutputFolder> {
    Outputs::apart_from(&[]).set(folder, Set::Capture)
}

/// The first free name from the window's own number on.
fn window_folder(recording: &Path, window: u64) -> PathBuf {
    let stem = recording.components().as_path().display();
    let mut folders = (window..).map(|number| PathBuf::from(format!("{stem}-window-{number}")));
    folders.find(|folder| !folder.exists()).unwrap_or_default()
}
