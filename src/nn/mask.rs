//! Dropout masks. A mask is a seeded hash of each element's index, so the backward pass computes it again and it is
//! never stored.

use super::Pass;

#[derive(Debug, Clone, Copy)]
pub struct Mask {
    keys: [u32; 2],
    threshold: u32,
    kept: f32,
}

impl Mask {
    /// The mask that drops nothing.
    pub const NONE: Self = Self { keys: [0, 0], threshold: 0, kept: 1.0 };

    /// 0 if element `index` is dropped, and otherwise 1 / (1 - rate). The mixer is Wellons's `lowbias32`.
    #[inline(always)]
    pub fn factor(&self, index: usize) -> f32 {
        let mut x = (index as u32).wrapping_add(self.keys[0]);
        x = (x ^ (x >> 16)).wrapping_mul(0x7feb_352d) ^ self.keys[1];
        x = (x ^ (x >> 15)).wrapping_mul(0x846c_a68b);
        if x >= self.threshold { self.kept } else { 0.0 }
    }

    /// The fields of `Mask` in the CUDA kernels.
    #[cfg(any(test, feature = "cuda"))]
    pub fn words(&self) -> [u32; 4] {
        [self.keys[0], self.keys[1], self.threshold, self.kept.to_bits()]
    }

    pub fn rate(&self) -> f32 {
        1.0 - self.kept.recip()
    }
}

/// The masks of one pass, in the order in which its operations ask for them.
#[derive(Debug, Default)]
pub struct Masks {
    rate: f32,
    state: u64,
}

impl Masks {
    pub fn new(pass: Pass) -> Self {
        match pass {
            Pass::Train { dropout, key } => Self { rate: dropout, state: key },
            Pass::Evaluate => Self::default(),
        }
    }

    /// The next mask, or `None` if the pass has no dropout. Its keys come from the generator SplitMix64.
    pub fn draw(&mut self) -> Option<Mask> {
        self.state = self.state.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mut z = (self.state ^ (self.state >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        z = (z ^ (z >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        z ^= z >> 31;
        (self.rate > 0.0).then(|| Mask {
            keys: [z as u32, (z >> 32) as u32],
            threshold: (f64::from(self.rate) * 2f64.powi(32)) as u32,
            kept: (1.0 - self.rate).recip(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn masks_drop_their_rate_independently() {
        let mut masks = Masks::new(Pass::Train { dropout: 0.1, key: 7 });
        let (first, second) = (masks.draw().unwrap(), masks.draw().unwrap());
        let share = |test: &dyn Fn(usize) -> bool| (0..1_000_000).filter(|&i| test(i)).count() as f64 / 1e6;
        assert!((share(&|i| first.factor(i) == 0.0) - 0.1).abs() < 0.0012);
        assert!((share(&|i| first.factor(i) + second.factor(i) == 0.0) - 0.01).abs() < 0.0004);
        for gap in [1, 2, 128, 768] {
            assert!((share(&|i| first.factor(i) + first.factor(i + gap) == 0.0) - 0.01).abs() < 0.0004);
        }
        let mean = (0..1_000_000).map(|i| f64::from(first.factor(i))).sum::<f64>() / 1e6;
        assert!((mean - 1.0).abs() < 0.002);
        assert!(Masks::new(Pass::Evaluate).draw().is_none());
    }
}
