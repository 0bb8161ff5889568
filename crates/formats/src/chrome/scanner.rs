//! Finds the members of a JSON object without decoding them.
//!
//! serde takes several times as long over an event, most of whose values are never used. It also
//! refuses the `inf` and `nan` that Kineto writes for the rates of work that took no time.

const DEEPEST_NESTING: u32 = 128;

#[derive(Clone, Copy, Debug)]
pub enum Fault {
    /// The text ends within the value.
    Short,
    Malformed,
}

pub type Scanned<T = ()> = Result<T, Fault>;

pub struct Scanner<'a> {
    rest: &'a [u8],
    depth: u32,
}

impl<'a> Scanner<'a> {
    pub fn new(text: &'a [u8]) -> Self {
        Self { rest: text, depth: 0 }
    }

    pub fn bytes_left(&self) -> usize {
        self.rest.len()
    }

    /// The next byte that is not white space.
    #[inline]
    pub fn peek(&mut self) -> Scanned<u8> {
        while let [byte, rest @ ..] = self.rest {
            if *byte > b' ' {
                return Ok(*byte);
            }
            self.rest = rest;
        }
        Err(Fault::Short)
    }

    /// `member` is given each key, and must take the value.
    #[inline]
    pub fn object(&mut self, mut member: impl FnMut(&[u8], &mut Self) -> Scanned) -> Scanned {
        self.list(b'{', b'}', |scanner| {
            let key = scanner.string()?;
            scanner.expect(b':')?;
            member(key, scanner)
        })
    }

    /// The text of a value of any type, with its quotes or brackets.
    #[inline]
    pub fn value(&mut self) -> Scanned<&'a [u8]> {
        let first = self.peek()?;
        let start = self.rest;
        match first {
            b'"' => _ = self.string()?,
            b'{' | b'[' => self.container(first)?,
            _ => self.word()?,
        }
        Ok(&start[..start.len() - self.rest.len()])
    }

    /// The same within an object, where a comma before a digit can only belong to a number: under
    /// some locales Kineto writes `7,75`.
    #[inline]
    pub fn member_value(&mut self) -> Scanned<&'a [u8]> {
        self.peek()?;
        let start = self.rest;
        self.value()?;
        while let [b',', b'0'..=b'9', ..] = self.rest {
            self.rest = &self.rest[1..];
            self.word()?;
        }
        Ok(&start[..start.len() - self.rest.len()])
    }

    fn container(&mut self, bracket: u8) -> Scanned {
        self.depth += 1;
        match bracket {
            _ if self.depth > DEEPEST_NESTING => return Err(Fault::Malformed),
            b'{' => self.object(|_, scanner| scanner.member_value().map(drop))?,
            _ => self.list(b'[', b']', |scanner| scanner.value().map(drop))?,
        }
        self.depth -= 1;
        Ok(())
    }

    #[inline]
    fn list(&mut self, open: u8, close: u8, mut item: impl FnMut(&mut Self) -> Scanned) -> Scanned {
        self.expect(open)?;
        while self.peek()? != close {
            item(self)?;
            if self.peek()? != close {
                self.expect(b',')?;
            }
        }
        self.expect(close)
    }

    /// Between its quotes, with escapes as they are.
    #[inline]
    fn string(&mut self) -> Scanned<&'a [u8]> {
        self.expect(b'"')?;
        let mut end = 0;
        loop {
            let ahead = self.rest.get(end..).ok_or(Fault::Short)?;
            end += memchr::memchr2(b'"', b'\\', ahead).ok_or(Fault::Short)?;
            if self.rest[end] == b'"' {
                let content = &self.rest[..end];
                self.rest = &self.rest[end + 1..];
                return Ok(content);
            }
            end += 2;
        }
    }

    #[inline]
    fn word(&mut self) -> Scanned {
        let ends = |byte: &u8| !matches!(byte, b'0'..=b'9' | b'a'..=b'z' | b'A'..=b'Z' | b'.' | b'-' | b'+');
        match self.rest.iter().position(ends).ok_or(Fault::Short)? {
            0 => return Err(Fault::Malformed),
            length => self.rest = &self.rest[length..],
        }
        Ok(())
    }

    #[inline]
    fn expect(&mut self, byte: u8) -> Scanned {
        if self.peek()? != byte {
            return Err(Fault::Malformed);
        }
        self.rest = &self.rest[1..];
        Ok(())
    }
}
