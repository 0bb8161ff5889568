//! The parser holds a whole string in memory, so one past the limit is refused before it gets there.
//! So is a flood of empty records.

use std::io::{self, Read};

use crate::limits::{check_brackets, check_record};

pub struct ShortStrings<R> {
    text: R,
    /// How much has been read, and where in that the open string began.
    position: usize,
    opened_at: Option<usize>,
    /// The position after the last backslash that was not itself escaped.
    escaped: Option<usize>,
    brackets: usize,
}

impl<R> ShortStrings<R> {
    pub fn new(text: R) -> Self {
        Self { text, position: 0, opened_at: None, escaped: None, brackets: 0 }
    }
}

impl<R: Read> Read for ShortStrings<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.text.read(buffer)?;
        for (&byte, at) in buffer[..length].iter().zip(self.position..) {
            match byte {
                b'\\' | b'"' if self.escaped == Some(at) => {}
                b'\\' => self.escaped = Some(at + 1),
                b'"' => self.opened_at = self.opened_at.xor(Some(at)),
                _ => {}
            }
        }
        self.position += length;
        self.brackets += buffer[..length].iter().filter(|byte| matches!(byte, b'{' | b'[')).count();
        check_brackets(self.brackets, self.position)?;
        check_record(self.opened_at.map_or(0, |start| self.position - start))?;
        Ok(length)
    }
}
