//! Kernel symbols as people read them.

use cpp_demangle::{DemangleOptions, ParseOptions, Symbol};

/// CUTLASS and ATen kernels nest deeper than the library's default allows.
const NESTING_LIMIT: u32 = 512;

/// The C++ name for `symbol`, or `symbol` itself if it is not mangled. AMD's `.kd` suffix is dropped.
pub fn demangle(symbol: &str) -> String {
    let symbol = symbol.strip_suffix(".kd").unwrap_or(symbol);
    // Without this check a kernel named `f` would be read as the type `float`.
    if !symbol.starts_with("_Z") {
        return symbol.to_owned();
    }
    Symbol::new_with_options(symbol, &ParseOptions::default().recursion_limit(NESTING_LIMIT))
        .ok()
        .and_then(|parsed| {
            let options = DemangleOptions::default().recursion_limit(NESTING_LIMIT);
            parsed.demangle_with_options(&options).ok()
        })
        .unwrap_or_else(|| symbol.to_owned())
}
