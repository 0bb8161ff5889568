//! The inner loops for processors that can compress and permute 64 bytes at once.

use std::arch::x86_64::*;
use std::mem::transmute;
use std::ops::Range;

use super::{BATCH, POINT_ZERO};

pub fn is_available() -> bool {
    use std::is_x86_feature_detected as has;
    has!("avx512bw") && has!("avx512vbmi") && has!("avx512vbmi2") && has!("popcnt")
}

#[inline(always)]
fn vector(bytes: [u8; 64]) -> __m512i {
    // SAFETY: both types are 64 bytes, of which every pattern is valid.
    unsafe { transmute(bytes) }
}

#[target_feature(enable = "avx512bw,avx512vbmi,avx512vbmi2,popcnt")]
pub fn find_commas(
    text: &[u8],
    range: Range<usize>,
    bounds: &mut [u32],
    found: usize,
) -> Option<usize> {
    let places = vector(std::array::from_fn(|place| place as u8));
    let comma_bits =
        |group: &[u8; 64]| _mm512_cmpeq_epi8_mask(vector(*group), _mm512_set1_epi8(b',' as i8));
    super::find_commas_by(text, range, bounds, found, comma_bits, |commas, start, slots| {
        let (mut places, count) = (_mm512_maskz_compress_epi8(commas, places), commas.count_ones());
        for (slots, quarter) in slots.as_chunks_mut().0.iter_mut().zip(1..) {
            let first = _mm512_cvtepu8_epi32(_mm512_castsi512_si128(places));
            let positions = _mm512_add_epi32(first, _mm512_set1_epi32(start as i32));
            // SAFETY: both types are 64 bytes, of which every pattern is valid.
            *slots = unsafe { transmute::<__m512i, [u32; 16]>(positions) };
            if count <= 16 * quarter {
                break;
            }
            places = _mm512_alignr_epi32(places, places, 4);
        }
    })
}

#[target_feature(enable = "avx512bw,avx512vbmi,avx512vbmi2,popcnt")]
pub fn convert_batches(text: &[u8], bounds: &[u32], counts: &mut [u32]) -> usize {
    let (plain, with_point) =
        (|bounds: &_| convert::<0>(text, bounds), |bounds: &_| convert::<2>(text, bounds));
    super::convert_batches_by(text, bounds, counts, plain, with_point)
}

/// Each cell's last eight digits go into a 64-bit lane. `ENDING` is the length of `.0`, or 0.
#[inline]
#[target_feature(enable = "avx512bw,avx512vbmi,avx512vbmi2,popcnt")]
fn convert<const ENDING: usize>(text: &[u8], bounds: &[u32; BATCH + 1]) -> Option<[u32; BATCH]> {
    let lanes = |bounds: &[u32; BATCH]| _mm512_cvtepu32_epi64(super::avx2::vector(*bounds));
    let (befores, ends) = (lanes(bounds.first_chunk()?), lanes(bounds.last_chunk()?));
    let missing =
        _mm512_sub_epi64(_mm512_set1_epi64(9 + ENDING as i64), _mm512_sub_epi64(ends, befores));
    let mut faults = u64::from(_mm512_cmpgt_epu64_mask(missing, _mm512_set1_epi64(7)));
    // Eight short cells lie within these 128 bytes.
    let window: &[u8; 128] = text[bounds[0] as usize - 8 - ENDING..].first_chunk()?;
    let (low, high) = (vector(*window.first_chunk()?), vector(*window.last_chunk()?));
    let offsets = _mm512_sub_epi64(ends, _mm512_set1_epi64(bounds[0].into()));
    let offsets = _mm512_shuffle_epi8(
        offsets,
        _mm512_set4_epi64(0x0808_0808_0808_0808, 0, 0x0808_0808_0808_0808, 0),
    );
    let words = |from: i64| {
        let steps = _mm512_set1_epi64(0x0706_0504_0302_0100 + from * 0x0101_0101_0101_0101);
        _mm512_permutex2var_epi8(low, _mm512_add_epi8(offsets, steps), high)
    };
    if ENDING > 0 {
        let point_zero = _mm512_set1_epi64(u16::from_le_bytes(POINT_ZERO).into());
        faults |= _mm512_mask_cmpneq_epi8_mask(0x0303_0303_0303_0303, words(8), point_zero);
    }
    let kept = _mm512_sllv_epi64(_mm512_set1_epi8(-1), _mm512_slli_epi64(missing, 3));
    let digits = _mm512_and_si512(_mm512_xor_si512(words(0), _mm512_set1_epi8(0x30)), kept);
    faults |= _mm512_cmpgt_epu8_mask(digits, _mm512_set1_epi8(9));
    let pairs = _mm512_maddubs_epi16(digits, _mm512_set1_epi16(1 << 8 | 10));
    let fours = _mm512_madd_epi16(pairs, _mm512_set1_epi32(1 << 16 | 100));
    let counts = _mm512_add_epi64(
        _mm512_mul_epu32(fours, _mm512_set1_epi64(10_000)),
        _mm512_srli_epi64(fours, 32),
    );
    // SAFETY: both types are 32 bytes, of which every pattern is valid.
    (faults == 0)
        .then_some(unsafe { transmute::<__m256i, [u32; BATCH]>(_mm512_cvtepi64_epi32(counts)) })
}
