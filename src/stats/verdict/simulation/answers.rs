//! The same for question answering, where there is no search and the test set is resampled by context.

use super::super::{Effect, Verdict};
use crate::stats::random::Stream;

const CONTEXTS: u32 = 60;
const QUESTIONS: u32 = 2;

/// Two equal models. A seed's deviation is `of_seed` times the test set's.
fn study(seeds: usize, of_seed: f64, stream: Stream) -> Effect {
    let (mut rng, scale) = (stream.rng(), f64::from(CONTEXTS).sqrt());
    let contexts: Vec<u32> = (0..CONTEXTS * QUESTIONS).map(|question| question / QUESTIONS).collect();
    let of_contexts: Vec<f64> = (0..CONTEXTS).map(|_| scale * rng.normal()).collect();
    let seed = |_| {
        let level = of_seed * rng.normal();
        contexts.iter().map(|&context| level + of_contexts[context as usize] + rng.normal()).collect()
    };
    Effect::over_contexts(&(0..seeds).map(seed).collect::<Vec<_>>(), &contexts)
}

#[test]
#[ignore = "takes minutes"]
fn error_rates_over_contexts() {
    let mut highest: f64 = 0.0;
    for (seeds, of_seed) in [2, 3, 5].into_iter().flat_map(|seeds| [0.0, 1.0, 3.0, 10.0].map(|size| (seeds, size))) {
        let stream = Stream::new(1).child(seeds).child(of_seed);
        let claims = |&nth: &usize| study(seeds, of_seed, stream.child(nth)).verdict(0.0) != Verdict::CannotTell;
        let rate = (0..10_000).filter(claims).count() as f64 / 100.0;
        println!("{seeds} seeds of deviation {of_seed}: {rate:.1}% false effects");
        highest = highest.max(rate);
    }
    assert!(highest <= 6.0);
}
