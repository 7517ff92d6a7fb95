//! Finds the next byte of a class, sixteen at a time. Most of the time of reading goes to this.

use wide::u8x16;

/// Whether a byte can be part of a word or of a name without quotes.
pub fn in_word(byte: u8) -> bool {
    matches!(byte, b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'-' | b'$' | b'.' | b'_')
}

/// The first byte from `at` on that is not [in a word](in_word), or the end.
#[inline(always)]
pub fn word_end(bytes: &[u8], at: usize) -> usize {
    seek(bytes, at, |chunk| {
        let letters = within(chunk | u8x16::splat(0x20), b'a', b'z');
        !(letters | within(chunk, b'0', b'9') | among(chunk, b"-$._"))
    })
}

/// The next byte that matters on the way to the end of a function's body, or the end.
pub fn next_in_body(bytes: &[u8], at: usize) -> usize {
    seek(bytes, at, |chunk| among(chunk, b"{}\";/"))
}

/// The same, on the way to the end of any other bracket.
pub fn next_in_group(bytes: &[u8], at: usize) -> usize {
    seek(bytes, at, |chunk| among(chunk, b"{}\";/()[]<>@!*"))
}

#[inline(always)]
fn within(chunk: u8x16, low: u8, high: u8) -> u8x16 {
    let above = chunk - u8x16::splat(low);
    above.min(u8x16::splat(high - low)).simd_eq(above)
}

#[inline(always)]
fn among<const N: usize>(chunk: u8x16, set: &[u8; N]) -> u8x16 {
    set.iter().fold(u8x16::splat(0), |found, &member| found | chunk.simd_eq(u8x16::splat(member)))
}

#[inline(always)]
fn seek(bytes: &[u8], mut at: usize, stops: impl Fn(u8x16) -> u8x16) -> usize {
    loop {
        let rest = &bytes[at..];
        let found = stops(u8x16::from_array(rest.first_chunk().copied().unwrap_or_else(|| padded(rest))))
            .to_bitmask();
        if found != 0 || rest.len() < 16 {
            return at + rest.len().min(found.trailing_zeros() as usize);
        }
        at += 16;
    }
}

#[cold]
fn padded(rest: &[u8]) -> [u8; 16] {
    std::array::from_fn(|index| rest.get(index).copied().unwrap_or(0))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_byte_is_told_apart_at_every_distance() {
        for (byte, distance, after) in (0..=u8::MAX).flat_map(|b| (0..40).map(move |d| (b, d, d % 3 * 9))) {
            let bytes = [vec![b'a'; distance], vec![byte], vec![b'a'; after]].concat();
            let expected = |stops| if stops { distance } else { bytes.len() };
            assert_eq!(word_end(&bytes, 0), expected(!in_word(byte)));
            assert_eq!(next_in_body(&bytes, 0), expected(b"{}\";/".contains(&byte)));
        }
    }
}
