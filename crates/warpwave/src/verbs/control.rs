//! `warpwave start` and `warpwave stop`.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, ensure};

use super::record::summarise;
use crate::output::say;
use crate::progress::Bar;
use crate::recording::control::PausedRecording;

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
        recording.start()?;
        let Some(duration) = self.duration else {
            say(&format!("collecting. To stop, run: warpwave stop {}", self.stop.target.display()));
            return Ok(ExitCode::SUCCESS);
        };
        std::thread::sleep(duration);
        self.stop.run()
    }
}

impl Stop {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let recording = self.find()?;
        let (window, capture) = recording.stop()?;
        let folder = self.output.unwrap_or_else(|| window_folder(&recording.folder, window));
        fs::create_dir_all(&folder).with_context(|| format!("cannot make {}", folder.display()))?;
        capture::storage::write(&capture, &folder, &Bar::default())?;
        summarise(&capture, &folder);
        Ok(ExitCode::SUCCESS)
    }

    /// Also checks the output, so that a window is not spent on a name that is taken.
    fn find(&self) -> anyhow::Result<PausedRecording> {
        if let Some(output) = &self.output {
            let is_empty = output.read_dir().is_ok_and(|mut entries| entries.next().is_none());
            ensure!(
                is_empty || !output.exists(),
                "{} already exists. Choose another folder with -o.",
                output.display()
            );
        }
        match self.target.to_str().and_then(|pid| pid.parse().ok()) {
            Some(pid) if !self.target.is_dir() => PausedRecording::of_process(pid),
            _ => PausedRecording::in_folder(&self.target),
        }
    }
}

/// The first free name from the window's own number on.
fn window_folder(recording: &Path, window: u64) -> PathBuf {
    let stem = recording.components().as_path().display();
    let mut folders = (window..).map(|number| PathBuf::from(format!("{stem}-window-{number}")));
    folders.find(|folder| !folder.exists()).unwrap_or_default()
}
