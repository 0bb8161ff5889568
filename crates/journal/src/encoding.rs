//! A row as bytes: each field a LEB128 integer, an optional one behind a presence byte.

use crate::rows::Record;
use schema::Row;
use schema::rows::Decode;

/// Entries as they stand in a block.
#[derive(Default)]
pub(crate) struct Entries {
    pub bytes: Vec<u8>,
    row: Vec<u8>,
}

impl Entries {
    pub fn push(&mut self, tag: u8, content: &[u8]) {
        put_entry(&mut self.bytes, tag, content);
    }

    pub fn push_row<R: Record>(&mut self, row: &R) {
        self.row.clear();
        encode_row(&mut self.row, row);
        put_entry(&mut self.bytes, R::TAG, &self.row);
    }
}

#[inline]
fn put_entry(bytes: &mut Vec<u8>, tag: u8, content: &[u8]) {
    bytes.push(tag);
    put_integer(bytes, content.len() as u64);
    bytes.extend_from_slice(content);
}

#[inline]
pub(crate) fn put_integer(bytes: &mut Vec<u8>, mut value: u64) {
    while value >= 0x80 {
        bytes.push(value as u8 | 0x80);
        value >>= 7;
    }
    bytes.push(value as u8);
}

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

#[inline]
pub(crate) fn encode_row<R: Row>(bytes: &mut Vec<u8>, row: &R) {
    let mut columns = R::COLUMNS.iter();
    row.for_each_field(|bits| {
        if columns.next().is_some_and(|column| column.optional) {
            bytes.push(bits.is_some().into());
        }
        if let Some(bits) = bits {
            put_integer(bytes, bits);
        }
    });
}

pub(crate) struct Encoded<'a>(pub &'a [u8]);

impl Decode for Encoded<'_> {
    fn decode<R: Row>(self) -> Option<R> {
        decode_row(self.0)
    }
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
