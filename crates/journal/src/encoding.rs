//! A row as bytes: each field a LEB128 integer, an optional one behind a presence byte.

use crate::Row;

#[inline]
pub(crate) fn take_integer(bytes: &mut &[u8]) -> Option<u64> {
    let mut value = 0;
    for (position, &byte) in bytes.iter().take(10).enumerate() {
        value |= u64::from(byte & 0x7f) << (7 * position);
        if byte < 0x80 {
            *bytes = &bytes[position + 1..];
            return Some(value);
        }
    }
    None
}

/// Fields past the end of `bytes` keep their defaults: an older release wrote the row.
pub(crate) fn decode_row<R: Row>(mut bytes: &[u8]) -> Option<R> {
    let mut row = R::default();
    for (position, column) in R::COLUMNS.iter().enumerate() {
        if bytes.is_empty() {
            break;
        }
        let present = !column.optional || take_integer(&mut bytes)? != 0;
        if present && !row.set(position, take_integer(&mut bytes)?) {
            return None;
        }
    }
    Some(row)
}
