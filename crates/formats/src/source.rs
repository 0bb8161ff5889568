//! An input file, compressed or not.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use capture::{Cause, NoProgress, Process, Progress, Severity};
use flate2::read::MultiGzDecoder;

use crate::{At, Error, Result, Temporary, limits};

/// Enough for the header of a CSV with thousands of counters.
const HEAD_BYTES: u64 = 256 << 10;
const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];

#[derive(Clone)]
pub struct Source {
    path: PathBuf,
    stored_bytes: u64,
    compressed: bool,
    head: Vec<u8>,
    unpacked: Arc<OnceLock<Temporary>>,
}

impl Source {
    pub fn open(path: &Path) -> Result<Self> {
        let metadata = path.metadata().at(path)?;
        if !metadata.is_file() {
            let fix = "Save its content to a file, and give that.";
            return Err(Error::invalid(path, "it is not a regular file", fix));
        }
        limits::check_file(metadata.len()).at(path)?;
        let mut magic = Vec::new();
        File::open(path).and_then(|file| file.take(2).read_to_end(&mut magic)).at(path)?;
        let (stored_bytes, compressed) = (metadata.len(), magic == GZIP_MAGIC);
        let source = Self {
            path: path.into(),
            stored_bytes,
            compressed,
            head: Vec::new(),
            unpacked: Arc::default(),
        };
        let mut head = Vec::new();
        source.stream(&NoProgress)?.take(HEAD_BYTES).read_to_end(&mut head).at(path)?;
        Ok(Self { head, ..source })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The path without a final `.gz`.
    pub fn plain_path(&self) -> PathBuf {
        match self.path.extension() {
            Some(extension) if extension.eq_ignore_ascii_case("gz") => self.path.with_extension(""),
            _ => self.path.clone(),
        }
    }

    pub fn stored_bytes(&self) -> u64 {
        self.stored_bytes
    }

    pub fn is_compressed(&self) -> bool {
        self.compressed
    }

    /// The start of the content, for recognising the format.
    pub fn head(&self) -> &[u8] {
        &self.head
    }

    /// [`Source::head`] without a byte order mark.
    pub fn text_head(&self) -> &[u8] {
        self.head.strip_prefix(b"\xef\xbb\xbf").unwrap_or(&self.head)
    }

    pub fn head_contains(&self, text: &str) -> bool {
        memchr::memmem::find(&self.head, text.as_bytes()).is_some()
    }

    /// The content, unbuffered. It advances `progress` by the stored bytes that it takes.
    pub fn stream<'a>(&self, progress: &'a dyn Progress) -> Result<Stream<'a>> {
        let file = File::open(&self.path).at(&self.path)?;
        let counted = Counted { file, progress, bytes: 0 };
        let content: Box<dyn Read + Send> = if self.compressed {
            Box::new(Unpacker { decoder: MultiGzDecoder::new(counted), bytes: 0 })
        } else {
            Box::new(counted)
        };
        Ok(Stream { content, cut: false })
    }

    /// A file with the content, for a library that seeks. It lasts as long as this source.
    pub fn unpacked(&self, progress: &dyn Progress) -> Result<&Path> {
        if !self.compressed {
            return Ok(&self.path);
        }
        if let Some(file) = self.unpacked.get() {
            return Ok(file.path());
        }
        let (copy, mut file) = Temporary::file().at(&std::env::temp_dir())?;
        io::copy(&mut self.stream(progress)?, &mut file).at(&self.path)?;
        Ok(self.unpacked.get_or_init(|| copy).path())
    }

    /// Records that the file ends in the middle, which makes the capture incomplete.
    pub fn note_cut(&self, process: &mut Process) {
        let message = format!(
            "{} ends in the middle, so only what it holds up to there is shown. The program that \
             wrote it was stopped, or the copy is partial.",
            self.path.display()
        );
        process.add_loss(Cause::CutFile, Severity::Lost, None, &message);
    }
}

/// A compressed file that is cut off ends like a plain one, and remembers that it was.
pub struct Stream<'a> {
    content: Box<dyn Read + Send + 'a>,
    cut: bool,
}

impl Stream<'_> {
    pub fn was_cut(&self) -> bool {
        self.cut
    }
}

impl Read for Stream<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self.content.read(buffer) {
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => {
                self.cut = true;
                Ok(0)
            }
            outcome => outcome,
        }
    }
}

struct Unpacker<'a> {
    decoder: MultiGzDecoder<Counted<'a>>,
    bytes: u64,
}

impl Read for Unpacker<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        limits::check_compression(self.decoder.get_ref().bytes, self.bytes)?;
        self.decoder.read(buffer).inspect(|&bytes| self.bytes += bytes as u64)
    }
}

struct Counted<'a> {
    file: File,
    bytes: u64,
    progress: &'a dyn Progress,
}

impl Read for Counted<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let bytes = self.file.read(buffer)?;
        self.bytes += bytes as u64;
        self.progress.advance(bytes as u64);
        Ok(bytes)
    }
}
