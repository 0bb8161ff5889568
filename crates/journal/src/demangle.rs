//! Kernel symbols as people read them.
//!
//! The vendors' tools and PyTorch use the C++ library's demangler, so only it gives the same names.
//! A Rust one, which spells lambdas differently, serves where that library is missing, and for the
//! symbols of over 1,024 bytes that it refuses.

use std::ffi::{CStr, CString, c_char, c_int};
use std::fmt;
use std::ptr::null_mut;
use std::sync::LazyLock;

use cpp_demangle::{DemangleOptions, ParseOptions, Symbol};

/// CUTLASS and ATen kernels nest deeper than the library's default allows.
const NESTING_LIMIT: u32 = 512;
/// Back-references let a short symbol stand for gigabytes.
const LONGEST_NAME: usize = 1 << 20;

type Demangler =
    unsafe extern "C" fn(*const c_char, *mut c_char, *mut usize, *mut c_int) -> *mut c_char;

/// The C++ name for `symbol`, or `symbol` itself if it is not mangled. AMD's `.kd` suffix is dropped.
pub fn demangle(symbol: &str) -> String {
    static SYSTEM: LazyLock<Option<Demangler>> = LazyLock::new(|| find_demangler(0));
    demangle_with(&SYSTEM, symbol)
}

/// Loads nothing: the system's C++ library would hide a newer one that the program loads later.
pub fn demangle_within_program(symbol: &str) -> String {
    static LOADED: LazyLock<Option<Demangler>> =
        LazyLock::new(|| find_demangler(libc::RTLD_NOLOAD));
    demangle_with(&LOADED, symbol)
}

fn demangle_with(system: &LazyLock<Option<Demangler>>, symbol: &str) -> String {
    let symbol = symbol.strip_suffix(".kd").unwrap_or(symbol);
    // Without this check a kernel named `f` would be read as the type `float`.
    if !symbol.starts_with("_Z") {
        return symbol.to_owned();
    }
    let mut name = BoundedName::default();
    let parsed =
        Symbol::new_with_options(symbol, &ParseOptions::default().recursion_limit(NESTING_LIMIT));
    let options = DemangleOptions::default().recursion_limit(NESTING_LIMIT);
    let is_whole =
        parsed.is_ok_and(|parsed| parsed.structured_demangle(&mut name, &options).is_ok());
    if name.0.len() > LONGEST_NAME {
        return symbol.to_owned();
    }
    let by_system = system.and_then(|demangler| ask(demangler, symbol));
    by_system.unwrap_or_else(|| if is_whole { name.0 } else { symbol.to_owned() })
}

#[derive(Default)]
struct BoundedName(String);

impl fmt::Write for BoundedName {
    fn write_str(&mut self, part: &str) -> fmt::Result {
        self.0.push_str(part);
        if self.0.len() > LONGEST_NAME { Err(fmt::Error) } else { Ok(()) }
    }
}

fn find_demangler(flags: c_int) -> Option<Demangler> {
    // SAFETY: the names end in a NUL, the library is never unloaded, and the C++ ABI fixes the type.
    unsafe {
        let library = libc::dlopen(c"libstdc++.so.6".as_ptr(), libc::RTLD_LAZY | flags).as_mut()?;
        let function = libc::dlsym(library, c"__cxa_demangle".as_ptr());
        std::mem::transmute::<*mut libc::c_void, Option<Demangler>>(function)
    }
}

fn ask(demangler: Demangler, symbol: &str) -> Option<String> {
    let symbol = CString::new(symbol).ok()?;
    // SAFETY: given no buffer, it returns null or a string from `malloc`, which is ours to free.
    unsafe {
        let name = demangler(symbol.as_ptr(), null_mut(), null_mut(), null_mut());
        let owned = (!name.is_null()).then(|| CStr::from_ptr(name).to_string_lossy().into_owned());
        libc::free(name.cast());
        owned
    }
}
