//! The inner loops of the plain reader: finding commas, and converting short counts.
//!
//! Each has a portable form, and one that does the same with AVX2.

#[cfg(target_arch = "x86_64")]
mod avx2;

use std::ops::Range;

/// Text is loaded in words and groups, so it must go on this far before and after a line.
pub const MARGIN: usize = 320;
/// How many bytes are searched at once.
const GROUP: usize = 64;
/// What a list of commas needs beyond its last.
pub const SPARE_SLOTS: usize = GROUP + 8;
/// How many cells [`convert_batches`] takes at once.
pub const BATCH: usize = 8;

const EACH_BYTE: u64 = u64::MAX / 0xff;
const POINT_ZERO: [u8; 2] = *b".0";

/// For each byte, the positions of its set bits, from the lowest.
static SET_BITS: [[u32; 8]; 256] = {
    let (mut table, mut byte) = ([[0; 8]; 256], 1_usize);
    while byte < table.len() {
        table[byte] = table[byte - (1 << byte.ilog2())];
        table[byte][byte.count_ones() as usize - 1] = byte.ilog2();
        byte += 1;
    }
    table
};

/// Writes the positions of the commas in `range` to `bounds` from `found` on, and returns the new
/// count; `None` if there is no room for them.
pub fn find_commas(
    text: &[u8],
    range: Range<usize>,
    bounds: &mut [u32],
    found: usize,
) -> Option<usize> {
    #[cfg(target_arch = "x86_64")]
    if avx2::is_available() {
        // SAFETY: the processor has the features that the function is compiled for.
        return unsafe { avx2::find_commas(text, range, bounds, found) };
    }
    find_commas_by(text, range, bounds, found, comma_bits, list_by_table)
}

/// Fills the start of `counts` from the cells between `bounds`, and returns how many it filled. It
/// stops at a batch with anything but short counts of one form, and may fill none.
pub fn convert_batches(text: &[u8], bounds: &[u32], counts: &mut [u32]) -> usize {
    #[cfg(target_arch = "x86_64")]
    if avx2::is_available() {
        // SAFETY: the processor has the features that the function is compiled for.
        return unsafe { avx2::convert_batches(text, bounds, counts) };
    }
    let pairs = counts.iter_mut().zip(bounds.windows(2));
    pairs
        .map_while(|(slot, cell)| short_count(text, cell[0], cell[1]).map(|count| *slot = count))
        .count()
}

#[inline(always)]
fn find_commas_by(
    text: &[u8],
    range: Range<usize>,
    bounds: &mut [u32],
    mut found: usize,
    comma_bits: impl Fn(&[u8; GROUP]) -> u64,
    list: impl Fn(u64, usize, &mut [u32; SPARE_SLOTS]),
) -> Option<usize> {
    let mut start = range.start;
    while start < range.end {
        let inside = u64::MAX >> GROUP.saturating_sub(range.end - start);
        let commas = comma_bits(text[start..].first_chunk()?) & inside;
        list(commas, start, bounds[found..].first_chunk_mut()?);
        found += commas.count_ones() as usize;
        start += GROUP;
    }
    Some(found)
}

/// Writing some slots in vain costs less than a loop whose length cannot be predicted.
#[inline(always)]
fn list_by_table(commas: u64, start: usize, slots: &mut [u32; SPARE_SLOTS]) {
    let mut filled = 0;
    for (part, bits) in commas.to_le_bytes().into_iter().enumerate() {
        let positions = SET_BITS[usize::from(bits)].map(|bit| (start + 8 * part) as u32 + bit);
        slots[filled % GROUP..][..8].copy_from_slice(&positions);
        filled += bits.count_ones() as usize;
    }
}

/// The first cell decides whether counts are taken to end in `.0`.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
fn convert_batches_by(
    text: &[u8],
    bounds: &[u32],
    counts: &mut [u32],
    plain: impl Fn(&[u32; BATCH + 1]) -> Option<[u32; BATCH]>,
    with_point: impl Fn(&[u32; BATCH + 1]) -> Option<[u32; BATCH]>,
) -> usize {
    let has_point = bounds.get(1).is_some_and(|&end| text[..end as usize].ends_with(&POINT_ZERO));
    let mut done = 0;
    for slots in counts.as_chunks_mut().0 {
        let Some(bounds) = bounds[done..].first_chunk() else { break };
        let Some(batch) = (if has_point { with_point(bounds) } else { plain(bounds) }) else {
            break;
        };
        (*slots, done) = (batch, done + BATCH);
    }
    done
}

/// A bit for each byte.
#[inline]
fn comma_bits(group: &[u8; GROUP]) -> u64 {
    let marks = group.map(|byte| u8::from(byte == b','));
    let gather = |marks: &[u8; 8]| u64::from_le_bytes(*marks).wrapping_mul(0x0102_0408_1020_4080);
    marks.as_chunks().0.iter().fold(0, |bits, marks| bits >> 8 | gather(marks) & 0xff << 56)
}

/// The cell between two bounds, if it has up to eight digits, with or without `.0`.
#[inline]
pub fn short_count(text: &[u8], before: u32, end: u32) -> Option<u32> {
    let text = &text[..end as usize];
    let text = text.strip_suffix(&POINT_ZERO).unwrap_or(text);
    let length =
        text.len().checked_sub(before as usize + 1).filter(|length| (1..=8).contains(length))?;
    let word = u64::from_le_bytes(*text.last_chunk()?);
    let digits = (word ^ (EACH_BYTE * 0x30)) & (u64::MAX << (64 - 8 * length));
    if (digits.wrapping_add(EACH_BYTE * 0x76) | digits) & (EACH_BYTE * 0x80) != 0 {
        return None;
    }
    let pairs = digits.wrapping_mul(10 << 8 | 1) >> 8 & 0x00ff_00ff_00ff_00ff;
    let fours = pairs.wrapping_mul(100 << 16 | 1) >> 16 & 0x0000_ffff_0000_ffff;
    Some((fours.wrapping_mul(10_000 << 32 | 1) >> 32) as u32)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_forms_agree_with_the_standard_parser() {
        let odd = ["", "123456789", "1.5", "-1", "1e3", " 1", ".0", "1.00", "12:", "/", "7.0", "7"];
        for (ending, odd) in ["", ".0"].into_iter().flat_map(|ending| odd.map(|odd| (ending, odd)))
        {
            let count = |at: u32| format!("{}{ending}", 98_765_432 / 10_u32.pow(at % 9));
            let cells: Vec<String> =
                (0..60).map(|at| if at == 43 { odd.into() } else { count(at) }).collect();
            let text = format!("{0},{1},{0}", " ".repeat(MARGIN), cells.join(",")).into_bytes();
            let (range, mut bounds, mut portable) =
                (MARGIN..text.len() - MARGIN, [0; 200], [0; 200]);
            assert_eq!(find_commas(&text, range.clone(), &mut bounds, 0), Some(61));
            assert_eq!(
                find_commas_by(&text, range, &mut portable, 0, comma_bits, list_by_table),
                Some(61)
            );
            assert_eq!(bounds[..61], portable[..61]);
            let mut counts = [0; 60];
            let done = convert_batches(&text, &bounds, &mut counts);
            assert!(done >= 40);
            for (at, cell) in cells.iter().enumerate() {
                let digits = cell.strip_suffix(".0").unwrap_or(cell);
                let expected = digits.parse().ok().filter(|_| digits.len() <= 8);
                assert_eq!(short_count(&text, bounds[at], bounds[at + 1]), expected, "{cell}");
                assert!(at >= done || Some(counts[at]) == expected, "{cell}");
            }
        }
    }
}
