//! One entry of `traceEvents`, borrowed from the file's text.

use std::borrow::Cow;
use std::fmt;

use capture::TimeRange;
use serde::Deserialize;
use serde::de::{Deserializer, Visitor};

use super::scanner::{Scanned, Scanner};

#[derive(Default)]
pub struct Event<'a> {
    pub ph: Bytes<'a>,
    pub cat: Bytes<'a>,
    pub name: Bytes<'a>,
    pub pid: Raw<'a>,
    pub tid: Raw<'a>,
    ts: Raw<'a>,
    dur: Raw<'a>,
    pub args: Arguments<'a>,
}

impl<'a> Event<'a> {
    /// Fills in the event that `text` starts with, and returns its length.
    pub fn read(&mut self, text: &'a [u8]) -> Scanned<usize> {
        let mut scanner = Scanner::new(text);
        scanner.object(|key, scanner| {
            if key == b"args" && scanner.peek()? == b'{' {
                return scanner
                    .object(|key, inner| inner.value().map(|it| self.args.set(key, Raw(it))));
            }
            let value = Raw(scanner.value()?);
            match key {
                b"ph" => self.ph = value.unescaped(),
                b"cat" => self.cat = value.unescaped(),
                b"name" => self.name = value.unescaped(),
                b"pid" => self.pid = value,
                b"tid" => self.tid = value,
                b"ts" => self.ts = value,
                b"dur" => self.dur = value,
                _ => {}
            }
            Ok(())
        })?;
        Ok(text.len() - scanner.bytes_left())
    }

    /// An instant has no duration.
    pub fn time_range(&self) -> Option<TimeRange> {
        let start_ns = nanoseconds(self.ts.text())?;
        let duration_ns = if *self.ph.0 == *b"X" { nanoseconds(self.dur.text())? } else { 0 };
        Some(TimeRange { start_ns, end_ns: start_ns.checked_add(duration_ns)? })
    }

    pub fn correlation_id(&self) -> u64 {
        self.args.correlation.number().unwrap_or(0)
    }

    pub fn thread_id(&self) -> u32 {
        // A `pthread_t` is written as a signed number.
        self.tid.number::<i64>().map_or(0, |id| id as u32)
    }

    pub fn device(&self) -> Option<u32> {
        self.args.device.number().or_else(|| self.pid.number())
    }
}

macro_rules! arguments {
    ($($field:ident: $key:pat,)+) => {
        #[derive(Default)]
        pub struct Arguments<'a> { $(pub $field: Raw<'a>,)+ }

        impl<'a> Arguments<'a> {
            fn set(&mut self, key: &[u8], value: Raw<'a>) {
                match key {
                    $($key => self.$field = value,)+
                    _ => {}
                }
            }
        }
    };
}

arguments! {
    // Added by tools that merge the traces of a job.
    rank: b"rank",
    name: b"name",
    correlation: b"correlation",
    device: b"device",
    stream: b"stream",
    grid: b"grid",
    block: b"block",
    registers: b"registers per thread",
    shared_bytes: b"shared memory",
    graph_id: b"graph id",
    graph_node_id: b"graph node id",
    bytes: b"bytes",
    size: b"size",
    source_device: b"fromDevice",
    destination_device: b"toDevice",

    wait_on_stream: b"wait_on_stream",
    event_record: b"wait_on_cuda_event_record_corr_id",

    shapes: b"Input Dims" | b"Input dims",
    types: b"Input type",
    sequence: b"Sequence number",
    kernel_backend: b"kernel_backend",

    collective: b"Collective name",
    elements_in: b"In msg nelems",
    elements_out: b"Out msg nelems",
    dtype: b"dtype",
    group_size: b"Group size",
    group_name: b"Process Group Name",
    group_ranks: b"Process Group Ranks",

    allocated_bytes: b"Bytes",
    address: b"Addr",
    allocator_device: b"Device Id",
}

/// A value of any type, left as text: versions differ in which they quote.
#[derive(Clone, Copy, Default)]
pub struct Raw<'a>(&'a [u8]);

impl<'a> Raw<'a> {
    /// Without its quotes; empty if missing.
    #[inline]
    pub fn text(self) -> &'a str {
        match self.0 {
            b"" | b"null" => "",
            [b'"', text @ .., b'"'] | text => str::from_utf8(text).unwrap_or_default(),
        }
    }

    /// A file that went through a data frame has `7.0` for 7.
    #[inline]
    pub fn number<T: std::str::FromStr>(self) -> Option<T> {
        let text = self.text();
        text.strip_suffix(".0").unwrap_or(text).parse().ok()
    }

    pub fn axes(self) -> Option<[u32; 3]> {
        let mut axes = self.text().strip_prefix('[')?.strip_suffix(']')?.split(',');
        let mut next = || Raw(axes.next()?.trim_ascii().as_bytes()).number();
        Some([next()?, next()?, next()?])
    }

    pub fn parse<T: Deserialize<'a>>(self) -> Option<T> {
        serde_json::from_slice(self.0).ok()
    }

    /// A backslash that starts no escape, as in a path on Windows, stays.
    #[inline]
    fn unescaped(self) -> Bytes<'a> {
        let [b'"', text @ .., b'"'] = self.0 else { return Bytes::default() };
        let decoded = if text.contains(&b'\\') { self.parse() } else { None };
        decoded.unwrap_or(Bytes(Cow::Borrowed(text)))
    }
}

/// A string that need not be UTF-8: Kineto copies names into the file unchecked.
#[derive(Default)]
pub struct Bytes<'a>(pub Cow<'a, [u8]>);

impl Bytes<'_> {
    pub fn text(&self) -> Cow<'_, str> {
        str::from_utf8(&self.0).map_or_else(|_| String::from_utf8_lossy(&self.0), Cow::Borrowed)
    }
}

impl<'de: 'a, 'a> Deserialize<'de> for Bytes<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct AnyBytes;

        impl<'de> Visitor<'de> for AnyBytes {
            type Value = Cow<'de, [u8]>;

            fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
                formatter.write_str("a string")
            }

            fn visit_borrowed_bytes<E>(self, bytes: &'de [u8]) -> Result<Self::Value, E> {
                Ok(Cow::Borrowed(bytes))
            }

            fn visit_bytes<E>(self, bytes: &[u8]) -> Result<Self::Value, E> {
                Ok(Cow::Owned(bytes.into()))
            }
        }
        deserializer.deserialize_bytes(AnyBytes).map(Self)
    }
}

/// Microseconds since 1970 have more digits than an `f64` keeps, so the decimals are read as such.
fn nanoseconds(microseconds: &str) -> Option<u64> {
    let point = microseconds.bytes().rposition(|byte| byte == b'.');
    let (whole, fraction) =
        point.map_or((microseconds, ""), |at| (&microseconds[..at], &microseconds[at + 1..]));
    let exact =
        whole.parse::<u64>().ok().filter(|_| fraction.bytes().all(|byte| byte.is_ascii_digit()));
    let Some(whole) = exact else {
        let real = microseconds.parse::<f64>().ok()? * 1e3;
        return (0.0..u64::MAX as f64).contains(&real).then(|| real.round() as u64);
    };
    let digits = fraction.bytes().chain(std::iter::repeat(b'0')).take(4);
    let tenths = digits.fold(0, |sum, digit| sum * 10 + u64::from(digit - b'0'));
    whole.checked_mul(1000)?.checked_add((tenths + 5) / 10)
}
