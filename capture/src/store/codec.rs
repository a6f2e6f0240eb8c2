//! Compresses one chunk. The bytes of its elements are sorted into planes first, as the exponents
//! of floats repeat and their fractions do not.

use std::io;

use zstd::bulk::Compressor;

/// The element sizes that are tried. With 1 the chunk is compressed as it is.
const WIDTHS: [u8; 4] = [1, 2, 4, 8];
/// Neighbouring chunks are mostly alike, so the best width is looked for only this often.
const PROBE_EVERY: u32 = 32;

/// Compresses the chunks of one blob after another.
pub(crate) struct Encoder {
    zstd: Compressor<'static>,
    width: Option<u8>,
    until_probe: u32,
}

impl Encoder {
    pub fn new() -> io::Result<Self> {
        Ok(Self { zstd: Compressor::new(1)?, width: None, until_probe: 0 })
    }

    /// Says that the next chunk is unlike the last.
    pub fn forget(&mut self) {
        self.until_probe = 0;
    }

    /// The number of planes and the compressed bytes, unless they would save nothing.
    pub fn encode(&mut self, chunk: &[u8]) -> io::Result<Option<(u8, Vec<u8>)>> {
        let probes = self.until_probe == 0;
        self.until_probe = if probes { PROBE_EVERY } else { self.until_probe - 1 };
        // zstd is quick to give up on noise, and finds the repeats that may follow it.
        let widths = if probes { &WIDTHS[..] } else { &[self.width.unwrap_or(1)] };
        let mut best = None::<(u8, Vec<u8>)>;
        for &width in widths {
            let mut frames = Vec::new();
            for first in 0..usize::from(width).min(chunk.len()) {
                let plane: Vec<_> = chunk[first..].iter().step_by(width.into()).copied().collect();
                frames.extend(self.zstd.compress(&plane)?);
            }
            if frames.len() < best.as_ref().map_or(chunk.len(), |(_, best)| best.len()) {
                best = Some((width, frames));
            }
        }
        self.width = best.as_ref().map(|&(width, _)| width);
        Ok(best)
    }
}

/// Fills `chunk` from the frames of its planes, and says whether they were of just that size.
pub(crate) fn decode(width: u8, frames: &[u8], chunk: &mut [u8]) -> bool {
    let planes = zstd::bulk::decompress(frames, chunk.len()).unwrap_or_default();
    let (width, mut bytes) = (usize::from(width), planes.iter());
    for first in 0..width.min(chunk.len()) {
        chunk[first..].iter_mut().step_by(width).zip(&mut bytes).for_each(|(to, from)| *to = *from);
    }
    planes.len() == chunk.len()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_width_of_the_elements_is_found_and_an_odd_tail_survives() {
        for width in [2, 4, 8] {
            let noise = |at: usize| xxhash_rust::xxh3::xxh3_64(&at.to_le_bytes()) as u8;
            let byte = |at| if at % width == width - 1 { 0x3f + noise(at) % 2 } else { noise(at) };
            let chunk: Vec<_> = (0..65_533).map(byte).collect();
            let (found, frames) = Encoder::new().unwrap().encode(&chunk).unwrap().unwrap();
            assert_eq!(usize::from(found), width);
            let mut decoded = vec![0; chunk.len()];
            assert!(decode(found, &frames, &mut decoded) && decoded == chunk);
            assert!(!decode(found, &frames, &mut decoded[1..]));
            assert!(!decode(found, &frames[..frames.len() - 1], &mut decoded));
        }
    }
}
