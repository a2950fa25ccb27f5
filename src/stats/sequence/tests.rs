use super::super::metrics::Metric;
use super::super::{assert_close, influence, mean, variance};
use super::*;
use crate::stats::objective::Direction;
use crate::stats::random::Stream;
use crate::stats::verdict::{Effect, Verdict};

const ONE_ARM: Rules = Rules { margin: 1.0, arms: 1, folds: None };

fn scored(score: f64) -> RoundScore {
    RoundScore { score, influence: Vec::new() }
}

/// Rounds that lie alternately `spread` above and below `level`, against references with these scores.
fn alternating(rounds: usize, level: f64, spread: f64, references: &[f64]) -> Standing {
    let (mut sequence, references) = (Sequence::new(ONE_ARM), Vec::from_iter(references.iter().copied().map(scored)));
    for round in 0..rounds {
        let arm = scored(level + if round % 2 == 0 { spread } else { -spread });
        sequence.push(&arm, &references.iter().collect::<Vec<_>>());
    }
    sequence.standing()
}

#[test]
fn the_boundary_is_where_the_mixture_that_scipy_integrates_reaches_its_level() {
    let cases = include_str!("../../../tests/reference/boundary_values.json");
    for case in serde_json::from_str::<[serde_json::Value; 4]>(cases).unwrap() {
        let found = boundary(case["rounds"].as_u64().unwrap() as usize, case["alpha"].as_f64().unwrap());
        assert!((found / case["t"].as_f64().unwrap() - 1.0).abs() < 1e-6, "{found} for {case}");
    }
}

#[test]
fn the_running_sums_give_the_moments() {
    let (differences, mut sequence) = ([1.5, -0.25, 3.0, 0.0, 2.0], Sequence::new(ONE_ARM));
    differences.iter().for_each(|difference| sequence.push(&scored(80.0 + difference), &[&scored(80.0)]));
    let gain = sequence.standing().gains[0];
    assert_close(gain.mean, mean(&differences));
    assert_close(gain.round_variance, variance(&differences).unwrap());
    // scipy.stats.skew([1.5, -0.25, 3, 0, 2], bias=False)
    assert_close(gain.skewness, 0.076_072_577_431);
}

#[test]
fn nothing_is_decided_early_and_a_real_but_small_gain_is_skipped() {
    let decide = |rounds, level| alternating(rounds, level, 0.1, &[0.0]).decision();
    assert_eq!(
        [decide(19, 5.0), decide(20, 5.0), decide(20, 0.5)],
        [Decision::Undecided, Decision::Use, Decision::Skip]
    );
    assert_eq!(alternating(20, 0.0, 0.0, &[0.0]).interval(), Some([0.0, 0.0]));
    assert_eq!([0, 1, 2].map(|rounds| alternating(rounds, 1.0, 0.0, &[0.0]).interval()), [None; 3]);
}

#[test]
fn an_arm_must_beat_both_references() {
    let standing = alternating(20, 5.0, 0.1, &[0.0, 5.0]);
    assert_eq!(standing.decision(), Decision::Skip);
    assert!(standing.gain().abs() < 1e-9);
}

#[test]
fn an_arm_hurts_only_if_it_loses_to_both_references() {
    let [unlucky, harmful] = [[3.0, 0.0], [3.0, 2.0]].map(|references| alternating(20, 0.0, 0.5, &references));
    assert_eq!([unlucky.decision(), harmful.decision()], [Decision::Skip; 2]);
    assert!(unlucky.interval().unwrap()[1] < 0.0 && unlucky.p_value() > Some(0.9) && harmful.p_value() < Some(1e-3));
    for (standing, verdict) in [(unlucky, Verdict::CannotTell), (harmful, Verdict::Hurts)] {
        let effect = Effect::of_rounds(&standing);
        assert_eq!(effect.verdict(1.0), verdict);
        assert_eq!(Effect::pooled(&[&effect, &effect]).verdict(1.0), verdict);
        assert_eq!(effect.scaled(-1.0).verdict(1.0).towards(Direction::Min), verdict);
    }
}

#[test]
fn the_forecast_is_about_where_the_same_rounds_are_decided() {
    let more = alternating(20, 0.0, 3.0, &[0.0]).rounds_to_settle().unwrap();
    let decide = |rounds: usize| alternating(rounds / 2 * 2, 0.0, 3.0, &[0.0]).decision();
    assert_eq!([decide((20 + more) * 9 / 10), decide(20 + more + 1)], [Decision::Undecided, Decision::Skip]);
}

#[test]
fn the_p_value_is_the_level_at_which_the_interval_touches_zero() {
    let standing = alternating(30, 0.0, 2.0, &[0.0]);
    let touching = alternating(30, standing.interval().unwrap()[1], 2.0, &[0.0]);
    assert!((touching.p_value().unwrap() - ALPHA).abs() < 1e-6);
    assert_eq!(standing.p_value(), Some(1.0));
}

#[test]
fn too_few_examples_end_the_rounds_only_where_no_decision_can_come() {
    let ends = |mean: f64, example_variance: f64| {
        let gains = vec![Gain { mean, round_variance: 4.0, skewness: 0.0, example_variance: Some(example_variance) }];
        Standing { rules: ONE_ARM, rounds: 20, gains }.is_out_of_reach()
    };
    assert_eq!([ends(0.5, 1.0), ends(0.5, 0.01), ends(2.4, 1.0), ends(0.5, 0.0)], [true, false, false, false]);
}

/// Of 1,000 examples, the arm always gets 40 more right and 40 more wrong, and on 400 others it tosses a coin. So the
/// difference has a lasting variance of `0.08 * 100² / 1000 = 0.8`.
#[test]
fn the_variance_of_the_examples_leaves_the_seed_noise_out() {
    for (folds, expected) in [(None, 0.8), (Some(5), SHARED_ROWS * 0.8)] {
        let (mut rng, mut sequence) = (Stream::new(1).rng(), Sequence::new(Rules { folds, ..ONE_ARM }));
        for _ in 0..40 {
            for rows in rng.permutation(1000).chunks(1000 / folds.unwrap_or(1)) {
                let [arm, baseline] = [0..40, 40..80].map(|own| {
                    let right = |row: &usize| f64::from(own.contains(row) || *row >= 600 && rng.below(2) == 0);
                    let (gold, predicted) = (vec![1.0; rows.len()], rows.iter().map(right).collect::<Vec<_>>());
                    let influence = influence::by_bin(Metric::Accuracy, &gold, &predicted, rows);
                    RoundScore { score: Metric::Accuracy.score(&gold, &predicted), influence }
                });
                sequence.push(&arm, &[&baseline]);
            }
        }
        let found = sequence.standing().gains[0].example_variance.unwrap();
        assert!((0.7..1.3).contains(&(found / expected)), "{found} with {folds:?} folds");
    }
}
