//! The values of an event, which stay text until they are used.

use std::borrow::Cow;
use std::fmt;

use serde::Deserialize;
use serde::de::{Deserializer, Visitor};

/// A value of any type, left as text: versions differ in which they quote.
#[derive(Clone, Copy, Default)]
pub struct Raw<'a>(pub(super) &'a [u8]);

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
    pub fn unescaped(self) -> Bytes<'a> {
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
