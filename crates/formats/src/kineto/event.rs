//! One entry of `traceEvents`, borrowed from the file's text.

use std::borrow::Cow;
use std::fmt;

use capture::TimeRange;
use serde::Deserialize;
use serde::de::{Deserializer, Visitor};
use serde_json::value::RawValue;

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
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

impl Event<'_> {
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

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct Arguments<'a> {
    /// Added by tools that merge the traces of a job.
    pub rank: Raw<'a>,
    pub name: Raw<'a>,
    pub correlation: Raw<'a>,
    pub device: Raw<'a>,
    pub stream: Raw<'a>,
    pub grid: Raw<'a>,
    pub block: Raw<'a>,
    #[serde(rename = "registers per thread")]
    pub registers: Raw<'a>,
    #[serde(rename = "shared memory")]
    pub shared_bytes: Raw<'a>,
    #[serde(rename = "graph id")]
    pub graph_id: Raw<'a>,
    #[serde(rename = "graph node id")]
    pub graph_node_id: Raw<'a>,
    pub bytes: Raw<'a>,
    pub size: Raw<'a>,
    #[serde(rename = "fromDevice")]
    pub source_device: Raw<'a>,
    #[serde(rename = "toDevice")]
    pub destination_device: Raw<'a>,

    pub wait_on_stream: Raw<'a>,
    #[serde(rename = "wait_on_cuda_event_record_corr_id")]
    pub event_record: Raw<'a>,

    #[serde(rename = "Input Dims", alias = "Input dims")]
    pub shapes: Raw<'a>,
    #[serde(rename = "Input type")]
    pub types: Raw<'a>,
    #[serde(rename = "Sequence number")]
    pub sequence: Raw<'a>,
    pub kernel_backend: Raw<'a>,

    #[serde(rename = "Collective name")]
    pub collective: Raw<'a>,
    #[serde(rename = "In msg nelems")]
    pub elements_in: Raw<'a>,
    #[serde(rename = "Out msg nelems")]
    pub elements_out: Raw<'a>,
    pub dtype: Raw<'a>,
    #[serde(rename = "Group size")]
    pub group_size: Raw<'a>,
    #[serde(rename = "Process Group Name")]
    pub group_name: Raw<'a>,
    #[serde(rename = "Process Group Ranks")]
    pub group_ranks: Raw<'a>,

    #[serde(rename = "Bytes")]
    pub allocated_bytes: Raw<'a>,
    #[serde(rename = "Addr")]
    pub address: Raw<'a>,
    #[serde(rename = "Device Id")]
    pub allocator_device: Raw<'a>,
}

/// A value of any type, left as text: versions differ in which they quote.
#[derive(Clone, Copy, Default, Deserialize)]
pub struct Raw<'a>(#[serde(borrow)] Option<&'a RawValue>);

impl<'a> Raw<'a> {
    /// Without its quotes; empty if missing.
    pub fn text(self) -> &'a str {
        self.0.map_or("", |raw| raw.get().trim_matches('"'))
    }

    /// A file that went through a data frame has `7.0` for 7.
    pub fn number<T: std::str::FromStr>(self) -> Option<T> {
        let text = self.text();
        text.strip_suffix(".0").unwrap_or(text).parse().ok()
    }

    pub fn axes(self) -> Option<[u32; 3]> {
        let [x, y, z] = self.parse::<[Self; 3]>()?;
        Some([x.number()?, y.number()?, z.number()?])
    }

    pub fn parse<T: Deserialize<'a>>(self) -> Option<T> {
        serde_json::from_str(self.0?.get()).ok()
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

/// The start of `text` with `""` for each infinity and NaN, which Kineto writes for the rates of
/// work that took no time, and JSON does not have. Every other byte stays where it is.
pub fn without_non_finite_numbers(text: &[u8]) -> Vec<u8> {
    const LONGEST_MENDED_BYTES: usize = 16 << 10;
    let mut mended = text[..text.len().min(LONGEST_MENDED_BYTES)].to_vec();
    for key_end in memchr::memmem::find_iter(&text[..mended.len()], b"\":") {
        let value = &mut mended[key_end + 2..];
        let length = value.iter().position(|byte| b",}\"".contains(byte)).unwrap_or(0);
        let number = str::from_utf8(value[..length].trim_ascii()).unwrap_or_default();
        if number.parse::<f64>().is_ok_and(|number| !number.is_finite()) {
            value[..length].fill(b' ');
            value[..2].fill(b'"');
        }
    }
    mended
}

/// Microseconds since 1970 have more digits than an `f64` keeps, so the decimals are read as such.
fn nanoseconds(microseconds: &str) -> Option<u64> {
    let (whole, fraction) = microseconds.split_once('.').unwrap_or((microseconds, ""));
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
