//! The inner loops of the plain reader: finding commas, and converting short counts.
//!
//! Each has a portable form, and one for AVX2 that does the same several times as fast.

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
    find_commas_by(text, range, bounds, found, comma_bits)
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
) -> Option<usize> {
    let mut start = range.start;
    while start < range.end {
        let inside = u64::MAX >> GROUP.saturating_sub(range.end - start);
        let commas = comma_bits(text[start..].first_chunk()?) & inside;
        let slots = bounds[found..].first_chunk_mut::<SPARE_SLOTS>()?;
        // Writing some slots in vain costs less than a loop whose length cannot be predicted.
        let mut filled = 0;
        for (part, bits) in commas.to_le_bytes().into_iter().enumerate() {
            let first = (start + 8 * part) as u32;
            let positions = SET_BITS[usize::from(bits)].map(|bit| first + bit);
            slots[filled % GROUP..][..8].copy_from_slice(&positions);
            filled += bits.count_ones() as usize;
        }
        found += filled;
        start += GROUP;
    }
    Some(found)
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

#[cfg(target_arch = "x86_64")]
mod avx2 {
    use std::arch::x86_64::*;
    use std::mem::transmute;

    use super::{BATCH, GROUP, POINT_ZERO, Range};

    pub fn is_available() -> bool {
        is_x86_feature_detected!("avx2") && is_x86_feature_detected!("popcnt")
    }

    #[inline(always)]
    fn vector(words: [u32; 8]) -> __m256i {
        // SAFETY: both types are 32 bytes, of which every pattern is valid.
        unsafe { transmute(words) }
    }

    #[target_feature(enable = "avx2,popcnt")]
    pub fn find_commas(
        text: &[u8],
        range: Range<usize>,
        bounds: &mut [u32],
        found: usize,
    ) -> Option<usize> {
        super::find_commas_by(text, range, bounds, found, |group| {
            // SAFETY: both types are 64 bytes, of which every pattern is valid.
            let [low, high] = unsafe { transmute::<[u8; GROUP], [__m256i; 2]>(*group) };
            let comma = _mm256_set1_epi8(b',' as i8);
            let low = _mm256_movemask_epi8(_mm256_cmpeq_epi8(low, comma)) as u32;
            let high = _mm256_movemask_epi8(_mm256_cmpeq_epi8(high, comma)) as u32;
            u64::from(low) | u64::from(high) << 32
        })
    }

    #[target_feature(enable = "avx2,popcnt")]
    pub fn convert_batches(text: &[u8], bounds: &[u32], counts: &mut [u32]) -> usize {
        let has_point =
            bounds.get(1).is_some_and(|&end| text[..end as usize].ends_with(&POINT_ZERO));
        let mut done = 0;
        for slots in counts.as_chunks_mut().0 {
            let Some(bounds) = bounds[done..].first_chunk() else { break };
            let batch =
                if has_point { convert::<2>(text, bounds) } else { convert::<0>(text, bounds) };
            let Some(batch) = batch else { break };
            (*slots, done) = (batch, done + BATCH);
        }
        done
    }

    /// Each cell's last eight digits go into a 64-bit lane. `ENDING` is the length of `.0`, or 0.
    #[inline]
    #[target_feature(enable = "avx2,popcnt")]
    fn convert<const ENDING: usize>(
        text: &[u8],
        bounds: &[u32; BATCH + 1],
    ) -> Option<[u32; BATCH]> {
        let gaps = _mm256_sub_epi32(vector(*bounds.last_chunk()?), vector(*bounds.first_chunk()?));
        let missing = _mm256_sub_epi32(_mm256_set1_epi32(9 + ENDING as i32), gaps);
        if _mm256_testz_si256(missing, _mm256_set1_epi32(!7)) == 0 {
            return None;
        }
        // Eight short cells lie within 256 bytes, so an offset of one byte needs no check.
        let window: &[u8; 272] = text[bounds[0] as usize - 8 - ENDING..].first_chunk()?;
        let from =
            |cell: usize| &window[usize::from(bounds[cell + 1].wrapping_sub(bounds[0]) as u8)..];
        if ENDING > 0 && !(0..BATCH).all(|cell| from(cell)[8..10] == POINT_ZERO) {
            return None;
        }
        let word = |cell| from(cell).first_chunk().map_or(0, |word| i64::from_le_bytes(*word));
        let (shifts, zero) = (_mm256_slli_epi32(missing, 3), _mm256_setzero_si256());
        let digits = |words, shifts| {
            let kept = _mm256_sllv_epi64(_mm256_set1_epi8(-1), shifts);
            _mm256_and_si256(_mm256_xor_si256(words, _mm256_set1_epi8(0x30)), kept)
        };
        // Packing goes by halves of a vector, which this order undoes.
        let a = digits(
            _mm256_setr_epi64x(word(0), word(1), word(4), word(5)),
            _mm256_unpacklo_epi32(shifts, zero),
        );
        let b = digits(
            _mm256_setr_epi64x(word(2), word(3), word(6), word(7)),
            _mm256_unpackhi_epi32(shifts, zero),
        );
        let over_nine = _mm256_subs_epu8(_mm256_max_epu8(a, b), _mm256_set1_epi8(9));
        let fours = |digits| {
            let pairs = _mm256_maddubs_epi16(digits, _mm256_set1_epi16(1 << 8 | 10));
            _mm256_madd_epi16(pairs, _mm256_set1_epi32(1 << 16 | 100))
        };
        let counts = _mm256_madd_epi16(
            _mm256_packus_epi32(fours(a), fours(b)),
            _mm256_set1_epi32(1 << 16 | 10_000),
        );
        // SAFETY: both types are 32 bytes, of which every pattern is valid.
        let counts = unsafe { transmute::<__m256i, [u32; BATCH]>(counts) };
        (_mm256_testz_si256(over_nine, over_nine) == 1).then_some(counts)
    }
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
            assert_eq!(find_commas_by(&text, range, &mut portable, 0, comma_bits), Some(61));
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
