//! An OTF2 archive being written: a safe face on the library. Errors are its own descriptions.

use std::ffi::CString;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::ptr::null_mut;

use rustc_hash::FxHashMap;

use super::library::{FlushCallbacks, Functions, Handle};
use capture::TimeRange;

pub type Outcome<T = ()> = Result<T, String>;

const WRITE_MODE: u8 = 0;
const POSIX_SUBSTRATE: u8 = 1;
const NO_COMPRESSION: u8 = 1;
/// The library gathers smaller chunks in a buffer, which it frees twice if the disk is full.
const CHUNK_BYTES: u64 = 4 << 20;
/// A definition has to fit in a chunk.
const LONGEST_STRING_BYTES: usize = 1 << 20;
const STRING_TYPE: u8 = 11;
const ACCELERATOR_DEVICE_DOMAIN: u8 = 7;
const UNDEFINED: u32 = u32::MAX;
const CATEGORY_ATTRIBUTE: u32 = 0;

extern "C" fn always_flush(_: Handle, _: u8, _: u64, _: Handle, _: bool) -> u8 {
    1
}

static FLUSH_CALLBACKS: FlushCallbacks = FlushCallbacks { before: always_flush, after: None };

/// Calls a function that returns an error code.
macro_rules! call {
    ($archive:expr, $function:ident($($argument:expr),*)) => {
        // SAFETY: every handle passed is one that the library returned and that is still open, or
        // null, which it checks for; strings end in NUL and outlive the call.
        $archive.functions.check(unsafe { ($archive.functions.$function)($($argument),*) })
    };
}

/// The numbers are the library's, for location groups and for locations alike.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Side {
    Host = 1,
    Accelerator = 2,
}

#[derive(Clone, Copy)]
pub struct Region {
    id: u32,
    category: u32,
}

pub struct Archive {
    functions: Functions,
    handle: Handle,
    definitions: Handle,
    attributes: Handle,
    strings: FxHashMap<Box<str>, u32>,
    nodes: u32,
    groups: u32,
    regions: u32,
    locations: u64,
}

impl Archive {
    /// The library writes `anchor`, a `.def` file beside it, and a folder of the same name.
    pub fn create(functions: Functions, anchor: &Path, time: TimeRange) -> Outcome<Self> {
        let text = |path: &Path| {
            CString::new(path.as_os_str().as_bytes()).map_err(|error| error.to_string())
        };
        let folder = text(&Path::new(".").join(anchor.parent().unwrap_or(anchor)))?;
        let name = text(anchor.file_stem().unwrap_or_default().as_ref())?;
        // SAFETY: the strings outlive the call, and a null handle is refused by every later one.
        let (handle, attributes) = unsafe {
            let handle = (functions.open)(
                folder.as_ptr(),
                name.as_ptr(),
                WRITE_MODE,
                CHUNK_BYTES,
                CHUNK_BYTES,
                POSIX_SUBSTRATE,
                NO_COMPRESSION,
            );
            (handle, (functions.new_attributes)())
        };
        let (strings, nodes, groups, regions, locations) = Default::default();
        let definitions = null_mut();
        let mut archive = Self {
            functions,
            handle,
            definitions,
            attributes,
            strings,
            nodes,
            groups,
            regions,
            locations,
        };
        archive.begin(time)?;
        Ok(archive)
    }

    fn begin(&mut self, time: TimeRange) -> Outcome {
        call!(self, set_flush_callbacks(self.handle, &FLUSH_CALLBACKS, null_mut()))?;
        call!(self, set_serial(self.handle))?;
        call!(self, set_creator(self.handle, c"warpwave".as_ptr()))?;
        call!(self, open_event_files(self.handle))?;
        call!(self, open_definition_files(self.handle))?;
        // SAFETY: the archive is open.
        self.definitions = unsafe { (self.functions.global_writer)(self.handle) };
        let length = time.end_ns.saturating_sub(time.start_ns);
        call!(self, clock(self.definitions, 1_000_000_000, time.start_ns, length, u64::MAX))?;
        let (empty, name) = (self.string("")?, self.string("category")?);
        call!(self, attribute(self.definitions, CATEGORY_ATTRIBUTE, name, empty, STRING_TYPE))
    }

    /// A node with a parent is a GPU.
    pub fn node(&mut self, name: &str, class: &str, parent: Option<u32>) -> Outcome<u32> {
        let (id, name, class) = (self.nodes, self.string(name)?, self.string(class)?);
        self.nodes += 1;
        call!(self, node(self.definitions, id, name, class, parent.unwrap_or(UNDEFINED)))?;
        if parent.is_some() {
            call!(self, node_domain(self.definitions, id, ACCELERATOR_DEVICE_DOMAIN))?;
        }
        Ok(id)
    }

    /// A group with a creator is an accelerator; one without is a process.
    pub fn group(&mut self, name: &str, node: u32, creator: Option<u32>) -> Outcome<u32> {
        let (id, name) = (self.groups, self.string(name)?);
        self.groups += 1;
        let side = if creator.is_some() { Side::Accelerator } else { Side::Host };
        call!(
            self,
            group(self.definitions, id, name, side as u8, node, creator.unwrap_or(UNDEFINED))
        )?;
        Ok(id)
    }

    pub fn region(
        &mut self,
        name: &str,
        category: &str,
        role: u8,
        paradigm: u8,
    ) -> Outcome<Region> {
        let (id, name, empty) = (self.regions, self.string(name)?, self.string("")?);
        self.regions += 1;
        call!(
            self,
            region(self.definitions, id, name, name, empty, role, paradigm, 0, empty, 0, 0)
        )?;
        Ok(Region { id, category: self.string(category)? })
    }

    /// `fill` writes its events, in time order.
    pub fn location(
        &mut self,
        name: &str,
        side: Side,
        group: u32,
        fill: impl FnOnce(&mut Events) -> Outcome,
    ) -> Outcome {
        let (id, name) = (self.locations, self.string(name)?);
        self.locations += 1;
        // SAFETY: the archive is open.
        let (writer, local) = unsafe {
            (
                (self.functions.event_writer)(self.handle, id),
                (self.functions.local_writer)(self.handle, id),
            )
        };
        let mut events = Events { archive: self, writer, count: 0 };
        fill(&mut events)?;
        let count = events.count;
        call!(self, close_event_writer(self.handle, writer))?;
        // Readers expect the file, though it defines nothing.
        call!(self, close_local_writer(self.handle, local))?;
        call!(self, location(self.definitions, id, name, side as u8, count, group))
    }

    pub fn finish(mut self) -> Outcome {
        call!(self, close_event_files(self.handle))?;
        call!(self, close_definition_files(self.handle))?;
        let handle = std::mem::replace(&mut self.handle, null_mut());
        call!(self, close(handle))
    }

    fn string(&mut self, text: &str) -> Outcome<u32> {
        if let Some(&id) = self.strings.get(text) {
            return Ok(id);
        }
        let id = self.strings.len() as u32;
        self.strings.insert(text.into(), id);
        let fitting =
            text[..text.floor_char_boundary(LONGEST_STRING_BYTES)].replace('\0', "\u{fffd}");
        let fitting = CString::new(fitting).unwrap_or_default();
        call!(self, string(self.definitions, id, fitting.as_ptr())).map(|()| id)
    }
}

impl Drop for Archive {
    fn drop(&mut self) {
        _ = call!(self, delete_attributes(self.attributes));
        if !self.handle.is_null() {
            _ = call!(self, close(self.handle));
        }
    }
}

pub struct Events<'a> {
    pub archive: &'a mut Archive,
    writer: Handle,
    count: u64,
}

impl Events<'_> {
    pub fn enter(&mut self, time_ns: u64, region: Region) -> Outcome {
        let attributes = self.archive.attributes;
        self.count += 1;
        call!(self.archive, add_string_attribute(attributes, CATEGORY_ATTRIBUTE, region.category))?;
        call!(self.archive, enter(self.writer, attributes, time_ns, region.id))
    }

    pub fn leave(&mut self, time_ns: u64, region: Region) -> Outcome {
        self.count += 1;
        call!(self.archive, leave(self.writer, null_mut(), time_ns, region.id))
    }
}
