//! The system's OTF2 library, opened at run time. The declarations are those of its version 3.

use std::cell::Cell;
use std::ffi::{CStr, c_char, c_int, c_void};

use libloading::Library;

/// Debian renames it, since another `libotf` is about fonts.
const NAMES: [&str; 3] = ["libopen-trace-format2.so.10", "libotf2.so.10", "libotf2.so"];
/// Version 2 lacks this, and has fewer parameters in two functions that are used.
const SINCE_VERSION_3: &[u8] = b"OTF2_GlobalDefWriter_WriteInterComm";

pub type Handle = *mut c_void;
pub type Text = *const c_char;

type ErrorCallback = extern "C" fn(Handle, Text, u64, Text, c_int, Text, Handle) -> c_int;

thread_local! {
    /// The library returns success from some calls whose writes failed, and names only the last
    /// consequence for others.
    static FIRST_ERROR: Cell<c_int> = const { Cell::new(0) };
}

/// Codes below 0 are warnings.
extern "C" fn note_error(
    _: Handle,
    _: Text,
    _: u64,
    _: Text,
    code: c_int,
    _: Text,
    _: Handle,
) -> c_int {
    FIRST_ERROR.set(if FIRST_ERROR.get() == 0 { code.max(0) } else { FIRST_ERROR.get() });
    code
}

#[repr(C)]
pub struct FlushCallbacks {
    pub before: extern "C" fn(Handle, u8, u64, Handle, bool) -> u8,
    pub after: Option<extern "C" fn(Handle, u8, u64) -> u64>,
}

macro_rules! functions {
    ($($field:ident = $symbol:literal: fn($($parameter:ty),*) -> $result:ty;)+) => {
        pub struct Functions {
            $(pub $field: unsafe extern "C" fn($($parameter),*) -> $result,)+
            _library: Library,
        }

        impl Functions {
            fn bind(library: Library) -> Option<Self> {
                // SAFETY: each type is that of the function in the headers of version 3, which the
                // first lookup checks for. The pointers live beside the library that holds them.
                unsafe {
                    library.get::<Handle>(SINCE_VERSION_3).ok()?;
                    Some(Self {
                        $($field: *library.get(concat!("OTF2_", $symbol).as_bytes()).ok()?,)+
                        _library: library,
                    })
                }
            }
        }
    };
}

functions! {
    describe_error = "Error_GetDescription": fn(c_int) -> Text;
    on_error = "Error_RegisterCallback": fn(ErrorCallback, Handle) -> Handle;
    open = "Archive_Open": fn(Text, Text, u8, u64, u64, u8, u8) -> Handle;
    close = "Archive_Close": fn(Handle) -> c_int;
    set_flush_callbacks = "Archive_SetFlushCallbacks": fn(Handle, *const FlushCallbacks, Handle) -> c_int;
    set_creator = "Archive_SetCreator": fn(Handle, Text) -> c_int;
    set_serial = "Archive_SetSerialCollectiveCallbacks": fn(Handle) -> c_int;
    open_event_files = "Archive_OpenEvtFiles": fn(Handle) -> c_int;
    close_event_files = "Archive_CloseEvtFiles": fn(Handle) -> c_int;
    open_definition_files = "Archive_OpenDefFiles": fn(Handle) -> c_int;
    close_definition_files = "Archive_CloseDefFiles": fn(Handle) -> c_int;
    event_writer = "Archive_GetEvtWriter": fn(Handle, u64) -> Handle;
    close_event_writer = "Archive_CloseEvtWriter": fn(Handle, Handle) -> c_int;
    local_writer = "Archive_GetDefWriter": fn(Handle, u64) -> Handle;
    close_local_writer = "Archive_CloseDefWriter": fn(Handle, Handle) -> c_int;
    global_writer = "Archive_GetGlobalDefWriter": fn(Handle) -> Handle;
    new_attributes = "AttributeList_New": fn() -> Handle;
    delete_attributes = "AttributeList_Delete": fn(Handle) -> c_int;
    add_string_attribute = "AttributeList_AddStringRef": fn(Handle, u32, u32) -> c_int;
    enter = "EvtWriter_Enter": fn(Handle, Handle, u64, u32) -> c_int;
    leave = "EvtWriter_Leave": fn(Handle, Handle, u64, u32) -> c_int;
    clock = "GlobalDefWriter_WriteClockProperties": fn(Handle, u64, u64, u64, u64) -> c_int;
    string = "GlobalDefWriter_WriteString": fn(Handle, u32, Text) -> c_int;
    attribute = "GlobalDefWriter_WriteAttribute": fn(Handle, u32, u32, u32, u8) -> c_int;
    node = "GlobalDefWriter_WriteSystemTreeNode": fn(Handle, u32, u32, u32, u32) -> c_int;
    node_domain = "GlobalDefWriter_WriteSystemTreeNodeDomain": fn(Handle, u32, u8) -> c_int;
    group = "GlobalDefWriter_WriteLocationGroup": fn(Handle, u32, u32, u8, u32, u32) -> c_int;
    location = "GlobalDefWriter_WriteLocation": fn(Handle, u64, u32, u8, u64, u32) -> c_int;
    region = "GlobalDefWriter_WriteRegion": fn(Handle, u32, u32, u32, u32, u8, u8, u32, u32, u32, u32) -> c_int;
}

impl Functions {
    pub fn load() -> Option<Self> {
        // SAFETY: the library's initialisers only set up its own state.
        let functions =
            NAMES.iter().find_map(|name| Self::bind(unsafe { Library::new(name) }.ok()?))?;
        // SAFETY: the callback has the declared type, and reads none of its pointers.
        unsafe { (functions.on_error)(note_error, std::ptr::null_mut()) };
        FIRST_ERROR.set(0);
        Some(functions)
    }

    pub fn check(&self, code: c_int) -> Result<(), String> {
        let code = Some(FIRST_ERROR.take()).filter(|&first| first != 0).unwrap_or(code);
        if code == 0 {
            return Ok(());
        }
        // SAFETY: the library returns a static string for any code.
        Err(unsafe { CStr::from_ptr((self.describe_error)(code)) }.to_string_lossy().into_owned())
    }
}
