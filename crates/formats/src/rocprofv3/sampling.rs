//! How rocprofv3 spells the parts of a PC sample.

use capture::{Instruction, Strings, Text};

pub const TYPE_PREFIX: &str = "ROCPROFILER_PC_SAMPLING_INSTRUCTION_TYPE_";
pub const STALL_PREFIX: &str = "ROCPROFILER_PC_SAMPLING_INSTRUCTION_NOT_ISSUED_REASON_";

pub fn without_prefix(word: &str, prefix: &str, strings: &mut Strings) -> Text {
    strings.intern(word.strip_prefix(prefix).unwrap_or(word))
}

pub fn with_prefix(word: &str, prefix: &str) -> String {
    if word.is_empty() { String::new() } else { format!("{prefix}{word}") }
}

pub fn comment(instruction: &Instruction, strings: &Strings) -> String {
    match (&strings[instruction.file], instruction.line) {
        ("", _) => String::new(),
        (file, 0) => format!("{file}:?"),
        (file, line) => format!("{file}:{line}"),
    }
}

/// The comment is `file:line`, with `?` for an unknown line, or empty.
pub fn instruction(text: &str, comment: &str, strings: &mut Strings) -> Instruction {
    let place = comment.rsplit_once(':').and_then(|(file, line)| match line {
        "?" => Some((file, 0)),
        _ => Some((file, line.parse().ok()?)),
    });
    // Without an instruction, any other comment only explains that the code is unknown.
    let (file, line) = place.unwrap_or((if text.is_empty() { "" } else { comment }, 0));
    let (text, file) = (strings.intern(text), strings.intern(file));
    Instruction { text, file, line, ..Instruction::default() }
}
