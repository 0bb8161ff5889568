//! Hands each event of a file to a reader, and finds the next one after a producer's slip.

use capture::{Cause, Process, Progress, Severity};
use serde::de::IgnoredAny;
use serde_json::Value;

use super::event::{Event, Wanted};
use super::scanner::Fault;
use crate::import::note_unparsed;
use crate::json_stream::{JsonStream, Stop};
use crate::{Error, Result, Source};

const EVENTS: &str = "traceEvents";
const FIRST_KEYS: [&[u8]; 3] = [b"\"ph\"", b"\"name\"", b"\"cat\""];

/// One producer's use of the format.
pub trait Dialect {
    type Arguments<'a>: Wanted<'a>;

    /// The keys beside `traceEvents` that it wants.
    const HEADER: &'static [&'static str] = &[];

    /// `None` if the event is of a known kind but makes no sense. `text` is its JSON.
    fn add<'a>(&mut self, event: &Event<'a, Self::Arguments<'a>>, text: &[u8]) -> Option<()>;

    fn set_header(&mut self, _key: String, _value: Value) {}

    /// Text beside the events that is no JSON, and is passed over.
    fn see_malformed(&mut self, _text: &[u8]) {}
}

/// What was wrong with a file.
#[derive(Default)]
pub struct Flaws {
    pub is_cut: bool,
    unparsed: u64,
    has_malformed_header: bool,
}

impl Flaws {
    /// There is at least one process.
    pub fn note(&self, source: &Source, processes: &mut [Process]) {
        note_unparsed(&mut processes[0], source, self.unparsed);
        if self.has_malformed_header {
            let path = source.path().display();
            let message =
                format!("Some text beside the events of {path} is malformed, and unused.");
            processes[0].add_loss(Cause::SkippedRecords, Severity::Note, None, &message);
        }
        if self.is_cut {
            processes.iter_mut().for_each(|process| source.note_cut(process));
        }
    }
}

pub fn read(source: &Source, progress: &dyn Progress, dialect: &mut impl Dialect) -> Result<Flaws> {
    let json = JsonStream::open(source, progress)?;
    let mut walk = Walk { json, dialect, flaws: Flaws::default(), has_events: false };
    match walk.document() {
        Ok(()) if matches!(walk.json.peek()?, Some(b'{' | b'[')) => {
            let fix = "Keep each trace in a file of its own, and give their folder.";
            Err(Error::invalid(source.path(), "it holds more than one trace", fix))
        }
        Ok(()) => Ok(walk.flaws),
        Err(Stop::Cut) => Ok(Flaws { is_cut: true, ..walk.flaws }),
        Err(Stop::Failed(error)) => Err(error),
        Err(Stop::Malformed(error)) => {
            let cause = format!("the JSON around its events is malformed ({error} of a value)");
            Err(Error::damaged(source.path(), cause))
        }
    }
}

type Step = std::result::Result<(), Stop>;

struct Walk<'a, D> {
    json: JsonStream<'a>,
    dialect: &'a mut D,
    flaws: Flaws,
    has_events: bool,
}

impl<D: Dialect> Walk<'_, D> {
    fn document(&mut self) -> Step {
        if self.json.eat(b'[')? {
            return self.events();
        }
        self.json.eat(b'{')?;
        while !self.json.eat(b'}')? {
            match self.member() {
                // Log lines and paths are written without escapes.
                Err(Stop::Malformed(error)) => {
                    self.flaws.has_malformed_header = true;
                    if self.seek_member()? {
                        continue;
                    }
                    if !self.has_events {
                        return Err(Stop::Malformed(error));
                    }
                    let last_brace =
                        |text: &[u8]| Some(text.trim_ascii_end().strip_suffix(b"}")?.len());
                    self.json.seek(last_brace)?.then_some(()).ok_or(Stop::Cut)?;
                }
                outcome => outcome?,
            }
        }
        Ok(())
    }

    fn member(&mut self) -> Step {
        let key: String = self.json.value()?;
        if key == EVENTS && self.json.eat(b'[')? {
            return self.events();
        }
        if !D::HEADER.contains(&key.as_str()) {
            return self.json.value::<IgnoredAny>().map(drop);
        }
        let value = self.json.value()?;
        // A number that the file ends with may have lost digits.
        self.json.peek()?.ok_or(Stop::Cut)?;
        self.dialect.set_header(key, value);
        Ok(())
    }

    fn seek_member(&mut self) -> Result<bool> {
        let keys = || D::HEADER.iter().chain([&EVENTS]);
        self.json.skip_byte();
        self.json.seek(|text| {
            let is_key = |&at: &usize| {
                let mut rests =
                    keys().filter_map(|key| text[at + 1..].strip_prefix(key.as_bytes()));
                rests.any(|rest| rest.starts_with(b"\":"))
            };
            let found = memchr::memchr_iter(b'"', text).find(is_key);
            self.dialect.see_malformed(&text[..found.unwrap_or(text.len())]);
            found
        })
    }

    fn events(&mut self) -> Step {
        while !self.json.eat(b']')? {
            self.has_events = true;
            let taken = self.json.take(|text| {
                let mut event = Event::default();
                let length = event.read(text).map_err(|fault| match fault {
                    Fault::Short => Stop::Cut,
                    Fault::Malformed => Stop::Malformed(String::new()),
                })?;
                self.flaws.unparsed +=
                    u64::from(self.dialect.add(&event, &text[..length]).is_none());
                Ok(length)
            });
            match taken {
                // Some versions write stray quotes and backslashes, which spoil one event only.
                Err(Stop::Malformed(_)) => {
                    self.json.skip_byte();
                    if !self.json.seek(next_event)? && !self.json.seek(end_of_events)? {
                        return Err(Stop::Cut);
                    }
                    self.flaws.unparsed += 1;
                }
                outcome => outcome?,
            }
        }
        Ok(())
    }
}

fn next_event(text: &[u8]) -> Option<usize> {
    memchr::memchr_iter(b'{', text).find(|&at| {
        let inside = text[at + 1..].trim_ascii_start();
        FIRST_KEYS.iter().any(|key| inside.starts_with(key))
    })
}

fn end_of_events(text: &[u8]) -> Option<usize> {
    memchr::memchr_iter(b']', text).find(|&at| text[..at].trim_ascii_end().ends_with(b"}"))
}
