//! A name that a spreadsheet would run as a formula is written after an apostrophe. So is one that
//! already looks guarded, which lets the reader undo it exactly.

pub fn needs_guard(text: &[u8]) -> bool {
    text.iter().find(|&&byte| byte != b'\'').is_some_and(|first| b"=+-@".contains(first))
}

pub fn unguard(cell: &[u8]) -> &[u8] {
    cell.strip_prefix(b"'").filter(|text| needs_guard(text)).unwrap_or(cell)
}
