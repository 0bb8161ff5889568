//! The INPUT arguments that the verbs share.

use std::path::PathBuf;
use std::str::FromStr;

use capture::{Capture, NoProgress, TimeRange};

use crate::failure::UsageError;
use crate::progress::Bar;

const INPUT_HELP: &str = "A capture, another profiler's file (gzip included), or a folder of them";

/// `INPUT`, for a verb with another positional argument after it.
#[derive(clap::Args)]
pub struct Input {
    #[arg(value_name = "INPUT", help = INPUT_HELP)]
    pub path: PathBuf,
    #[command(flatten)]
    pub window: Window,
}

impl Input {
    pub fn open(&self) -> anyhow::Result<Capture> {
        self.window.open(std::slice::from_ref(&self.path))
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
        let (bar, origin_ns) = (Bar::default(), self.known_origin_ns(paths));
        let options = formats::Options { window: self.range(origin_ns)?, progress: &bar };
        self.crop_if_relative(formats::open_all(paths, &options)?, origin_ns)
    }

    /// A time with a unit counts from the part's own first record, since its clock is its own too.
    pub fn open_part(&self, part: &formats::Part) -> anyhow::Result<Capture> {
        let origin_ns = self.known_origin_ns(&[part.path().into()]);
        let options = formats::Options { window: self.range(origin_ns)?, progress: &NoProgress };
        self.crop_if_relative(part.read(&options)?, origin_ns)
    }

    pub fn check(&self) -> Result<(), UsageError> {
        self.range(None).map(drop)
    }

    fn crop_if_relative(
        &self,
        mut capture: Capture,
        origin_ns: Option<u64>,
    ) -> anyhow::Result<Capture> {
        if self.is_relative() && origin_ns.is_none() {
            let origin_ns = capture.time_range().map(|range| range.start_ns);
            formats::crop(&mut capture, self.range(origin_ns)?);
        }
        Ok(capture)
    }

    fn is_relative(&self) -> bool {
        [self.start, self.end].iter().any(|end| matches!(end, Some(Moment::SinceFirstRecord(_))))
    }

    /// Knowing it beforehand saves reading what lies outside the window.
    fn known_origin_ns(&self, paths: &[PathBuf]) -> Option<u64> {
        let starts =
            paths.iter().filter(|_| self.is_relative()).map(|path| formats::first_record_ns(path));
        starts.collect::<Option<Vec<_>>>()?.into_iter().min()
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
            start_ns: self.start.and_then(resolve).unwrap_or(0),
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
