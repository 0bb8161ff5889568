//! One entry of `traceEvents`, borrowed from the file's text.

use capture::TimeRange;

use super::scanner::{Scanned, Scanner};
use super::value::{Bytes, Raw};

#[derive(Default)]
pub struct Event<'a, Arguments> {
    pub ph: Bytes<'a>,
    pub cat: Bytes<'a>,
    pub name: Bytes<'a>,
    pub pid: Raw<'a>,
    pub tid: Raw<'a>,
    pub id: Raw<'a>,
    ts: Raw<'a>,
    dur: Raw<'a>,
    pub args: Arguments,
}

impl<'a, Arguments: Wanted<'a>> Event<'a, Arguments> {
    /// Fills in the event that `text` starts with, and returns its length.
    pub fn read(&mut self, text: &'a [u8]) -> Scanned<usize> {
        let mut scanner = Scanner::new(text);
        scanner.object(|key, scanner| {
            if key == b"args" && scanner.peek()? == b'{' {
                return scanner.object(|key, inner| {
                    inner.member_value().map(|it| self.args.set(key, Raw(it)))
                });
            }
            let value = Raw(scanner.member_value()?);
            match key {
                b"ph" => self.ph = value.unescaped(),
                b"cat" => self.cat = value.unescaped(),
                b"name" => self.name = value.unescaped(),
                b"pid" => self.pid = value,
                b"tid" => self.tid = value,
                b"id" => self.id = value,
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

    pub fn thread_id(&self) -> u32 {
        // A `pthread_t` is written as a signed number.
        self.tid.number::<i64>().map_or(0, |id| id as u32)
    }
}

/// The members of `args` that a reader wants, as [`arguments!`] declares them.
pub trait Wanted<'a>: Default {
    fn set(&mut self, key: &[u8], value: Raw<'a>);
}

macro_rules! arguments {
    ($($field:ident: $key:pat,)+) => {
        #[derive(Default)]
        pub struct Arguments<'a> { $(pub $field: $crate::chrome::Raw<'a>,)+ }

        impl<'a> $crate::chrome::Wanted<'a> for Arguments<'a> {
            fn set(&mut self, key: &[u8], value: $crate::chrome::Raw<'a>) {
                match key {
                    $($key => self.$field = value,)+
                    _ => {}
                }
            }
        }

        pub type Event<'a> = $crate::chrome::Event<'a, Arguments<'a>>;
    };
}

pub(crate) use arguments;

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
