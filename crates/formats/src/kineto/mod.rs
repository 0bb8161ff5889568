//! PyTorch's profiler traces, which Kineto writes as Chrome trace events, from CUDA and from ROCm.

mod device_work;
mod event;
mod frames;
mod header;
mod operator_tree;
mod range_profiler;
mod rank;
mod scanner;

use std::collections::BTreeMap;

use capture::Capture;
use serde::de::IgnoredAny;

use crate::import::note_unparsed;
use crate::json_stream::{JsonStream, Stop};
use crate::{Error, FileFormat, Options, Result, Source};
use event::Event;
use header::Header;
use rank::Rank;
use scanner::Fault;

pub struct Kineto;

impl FileFormat for Kineto {
    fn name(&self) -> &'static str {
        "PyTorch (Kineto) JSON"
    }

    fn recognises(&self, source: &Source) -> bool {
        let has = |key| source.head_contains(key);
        match source.text_head().trim_ascii_start().first() {
            Some(b'{') => {
                has("\"traceEvents\"") || has("\"schemaVersion\"") && has("\"deviceProperties\"")
            }
            Some(b'[') => has("\"ph\"") && has("\"ts\""),
            _ => false,
        }
    }

    fn read(&self, sources: &[Source], options: &Options) -> Result<Capture> {
        let source = &sources[0];
        let mut trace = Trace::default();
        let mut json = JsonStream::open(source, options.progress)?;
        let cut = match trace.read(&mut json) {
            Ok(()) if matches!(json.peek()?, Some(b'{' | b'[')) => {
                let fix = "Keep each trace in a file of its own, and give their folder.";
                return Err(Error::invalid(source.path(), "it holds more than one trace", fix));
            }
            Ok(()) => false,
            Err(Stop::Cut) => true,
            Err(Stop::Failed(error)) => return Err(error),
            Err(Stop::Malformed(error)) => {
                let cause = format!("the JSON around its events is malformed ({error} of a value)");
                return Err(Error::damaged(source.path(), cause));
            }
        };
        trace.finish(source, cut)
    }
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

#[derive(Default)]
struct Trace {
    header: Header,
    /// By the events' own `rank`, which only a merged file has.
    ranks: BTreeMap<Option<u32>, Rank>,
    unparsed: u64,
}

impl Trace {
    fn read(&mut self, json: &mut JsonStream) -> std::result::Result<(), Stop> {
        if json.eat(b'[')? {
            return self.read_events(json);
        }
        json.eat(b'{')?;
        while !json.eat(b'}')? {
            let key: String = json.value()?;
            if key == "traceEvents" && json.eat(b'[')? {
                self.read_events(json)?;
            } else if Header::wants(&key) {
                let value = json.value()?;
                // A number that the file ends with may have lost digits.
                json.peek()?.ok_or(Stop::Cut)?;
                self.header.set(key, value);
            } else {
                json.value::<IgnoredAny>()?;
            }
        }
        Ok(())
    }

    fn read_events(&mut self, json: &mut JsonStream) -> std::result::Result<(), Stop> {
        while !json.eat(b']')? {
            match json.take(|text| self.add_event(text)) {
                // Some versions write stray quotes and backslashes, which spoil one event only.
                Err(Stop::Malformed(_))
                    if json.seek_object(&["\"ph\"", "\"name\"", "\"cat\""])? =>
                {
                    self.unparsed += 1;
                }
                Err(Stop::Malformed(_)) => return Err(Stop::Cut),
                outcome => outcome?,
            }
        }
        Ok(())
    }

    fn add_event(&mut self, text: &[u8]) -> std::result::Result<usize, Stop> {
        let mut event = Event::default();
        let length = event.read(text).map_err(|fault| match fault {
            Fault::Short => Stop::Cut,
            Fault::Malformed => Stop::Malformed(String::new()),
        })?;
        let rank = self.ranks.entry(event.args.rank.number()).or_default();
        self.unparsed += u64::from(rank.add(&event, &text[..length]).is_none());
        Ok(length)
    }

    fn finish(mut self, source: &Source, cut: bool) -> Result<Capture> {
        self.ranks.retain(|_, rank| rank.has_records());
        if self.ranks.is_empty() && !cut {
            let cause = "it is a Chrome trace with no PyTorch operators, calls or kernels";
            let fix = "Give a trace from torch.profiler whose schedule reached an active step.";
            return Err(Error::no_records(source.path(), cause, fix));
        }
        if self.ranks.is_empty() {
            self.ranks.insert(None, Rank::default());
        }
        let finish = |(number, rank): (_, Rank)| rank.finish(number, &self.header);
        let mut processes: Vec<_> = self.ranks.into_iter().map(finish).collect();
        note_unparsed(&mut processes[0], source, self.unparsed);
        if cut {
            processes.iter_mut().for_each(|process| source.note_cut(process));
        }
        Ok(Capture { processes })
    }
}
