//! Kernel symbols as people read them.

use cpp_demangle::{DemangleOptions, ParseOptions, Symbol};

/// CUTLASS and ATen kernels nest deeper than the library's default allows.
const NESTING_LIMIT: u32 = 512;

const LITERALS: [(&str, &str); 5] = [
    ("(unsigned int)", "u"),
    ("(long)", "l"),
    ("(unsigned long)", "ul"),
    ("(long long)", "ll"),
    ("(unsigned long long)", "ull"),
];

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
        .map_or_else(|| symbol.to_owned(), with_literal_suffixes)
}

/// `(unsigned int)4` becomes `4u`, as the vendors' tools and `c++filt` write it.
fn with_literal_suffixes(mut name: String) -> String {
    for (cast, suffix) in LITERALS {
        let mut from = 0;
        while let Some(start) = name[from..].find(cast).map(|found| from + found) {
            from = start + cast.len();
            let digits = name[from..].find(|letter| !matches!(letter, '0'..='9' | '-'));
            if let Some(digits @ 1..) = digits {
                name.insert_str(from + digits, suffix);
                name.replace_range(start..from, "");
                from = start;
            }
        }
    }
    name
}
