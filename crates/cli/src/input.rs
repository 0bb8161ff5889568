//! The INPUT arguments that the verbs share.

use std::path::PathBuf;
use std::str::FromStr;

use capture::{Capture, NoProgress, Progress, TimeRange};

use crate::failure::UsageError;
use crate::output::print_notes;
use crate::progress::Bar;

const INPUT_HELP: &str = "A capture, another profiler's file (gzip included), or a folder of them";

/// Says whether the input is incomplete, for every command whose own answer has no place for that.
pub fn tell_caveats(capture: &Capture) {
    print_notes(&analysis::outcome::caveats(capture));
}

/// Points to the later attempts of a job that was restarted, which are not read with it.
pub fn tell_attempts(paths: &[PathBuf]) {
    for path in paths {
        if let Some(last) = recording::attempts::last(path) {
            print_notes(&[format!(
                "Note: the job was restarted. {} is its first attempt, and {} its last.",
                path.display(),
                last.display()
            )]);
        }
    }
}

/// `INPUT`, for a verb with another positional argument after it.
#[derive(clap::Args)]
pub struct Input {
    #[arg(value_name = "INPUT", help = INPUT_HELP)]
    pub path: PathBuf,
    #[command(flatten)]
    pub window: Window,
}

impl Input {
    /// Also says what it lacks.
    pub fn open(&self) -> anyhow::Result<Capture> {
        self.window.open(std::slice::from_ref(&self.path)).inspect(tell_caveats)
    }

    pub fn open_streamed(&self) -> anyhow::Result<Capture> {
        self.window.open_streamed(std::slice::from_ref(&self.path)).inspect(tell_caveats)
    }
}

/// `INPUT…`, read as one capture.
#[derive(clap::Args)]
pub struct Inputs {
    #[arg(value_name = "INPUT", required = true, help = INPUT_HELP)]
    pub paths: Vec<PathBuf>,
    #[command(flatten)]
    pub window: Window,
}

impl Inputs {
    pub fn open(&self) -> anyhow::Result<Capture> {
        self.window.open(&self.paths)
    }

    pub fn open_streamed(&self) -> anyhow::Result<Capture> {
        self.window.open_streamed(&self.paths)
    }
}

#[derive(clap::Args, Clone, Copy, Default, serde::Serialize, serde::Deserialize)]
pub struct Window {
    /// Leave out what ended before this: a time since the first record, such as 1.5s or 200ms, or
    /// with no unit a timestamp as in `start_ns`
    #[arg(long, value_name = "TIME")]
    pub start: Option<Moment>,
    /// Leave out what started after this
    #[arg(long, value_name = "TIME")]
    pub end: Option<Moment>,
}

impl Window {
    pub fn open(&self, paths: &[PathBuf]) -> anyhow::Result<Capture> {
        Ok(self.open_streamed(paths)?.load_events(&Bar::default())?)
    }

    /// Leaves the events of captures on disk.
    pub fn open_streamed(&self, paths: &[PathBuf]) -> anyhow::Result<Capture> {
        tell_attempts(paths);
        self.read(&Bar::default(), |options| formats::open_streamed(paths, options))
    }

    /// A time with a unit counts from the part's own first record, since its clock is its own too.
    pub fn open_part(&self, part: &formats::Part) -> anyhow::Result<Capture> {
        Ok(self.open_part_streamed(part)?.load_events(&NoProgress)?)
    }

    pub fn open_part_streamed(&self, part: &formats::Part) -> anyhow::Result<Capture> {
        self.read(&NoProgress, |options| part.read_streamed(options))
    }

    pub fn has_timestamps(&self) -> bool {
        matches!(self.start.or(self.end), Some(Moment::Timestamp(_)))
    }

    pub fn check(&self) -> Result<(), UsageError> {
        self.range(None).map(drop)
    }

    fn read(
        &self,
        progress: &dyn Progress,
        read: impl FnOnce(&formats::Options) -> formats::Result<Capture>,
    ) -> anyhow::Result<Capture> {
        let mut capture = read(&formats::Options { window: self.range(None)?, progress })?;
        if [self.start, self.end].iter().any(|end| matches!(end, Some(Moment::SinceFirstRecord(_))))
        {
            capture.crop(self.range(capture.time_range().map(|range| range.start_ns))?)?;
        }
        Ok(capture)
    }

    /// Until the first record's time is known, an end that counts from it stays open.
    fn range(&self, origin_ns: Option<u64>) -> Result<TimeRange, UsageError> {
        use Moment::{SinceFirstRecord, Timestamp};
        let resolve = |moment| match moment {
            Timestamp(time) => Some(time),
            SinceFirstRecord(time) => origin_ns.map(|origin| origin.saturating_add(time)),
        };
        if let (Some(Timestamp(_)), Some(SinceFirstRecord(_)))
        | (Some(SinceFirstRecord(_)), Some(Timestamp(_))) = (self.start, self.end)
        {
            return Err(UsageError(
                "give --start and --end both with a unit, or both without".into(),
            ));
        }
        if self.start.zip(self.end).is_some_and(|(start, end)| start > end) {
            return Err(UsageError("--start lies after --end".into()));
        }
        Ok(TimeRange {
            // Kernels with doubtful times can lie before the first record.
            start_ns: self
                .start
                .filter(|&start| start != SinceFirstRecord(0))
                .and_then(resolve)
                .unwrap_or(0),
            end_ns: self.end.and_then(resolve).unwrap_or(u64::MAX),
        })
    }
}

/// In nanoseconds.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, serde::Serialize, serde::Deserialize)]
pub enum Moment {
    Timestamp(u64),
    SinceFirstRecord(u64),
}

impl FromStr for Moment {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        (text.parse().ok().map(Self::Timestamp))
            .or_else(|| crate::duration::with_unit(text).map(Self::SinceFirstRecord))
            .ok_or("write a time such as 1.5s, 200ms or 50us, or a timestamp in whole nanoseconds")
    }
}
