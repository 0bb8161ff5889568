//! The parser of metric expressions, and their printer.

#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| {
    match text.parse::<metrics::Formula>() {
        Ok(formula) => drop(formula.to_string().parse::<metrics::Formula>()),
        Err(error) => drop(error.to_string()),
    }
});
