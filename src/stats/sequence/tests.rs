use super::super::metrics::Metric;
use super::super::{assert_close, influence, mean, variance};
use super::*;
use crate::stats::random::Stream;

const ONE_ARM: Rules = Rules { margin: 1.0, arms: 1, folds: None, goal: Goal::Decision };

fn scored(score: f64) -> RoundScore {
    RoundScore { score, influence: Vec::new() }
}

/// Rounds whose gains lie alternately `spread` above and below `level`.
fn alternating(rounds: usize, level: f64, spread: f64) -> Standing {
    let mut sequence = Sequence::new(ONE_ARM);
    for round in 0..rounds {
        sequence.push(&scored(level + if round % 2 == 0 { spread } else { -spread }), &scored(0.0));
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
    differences.iter().for_each(|difference| sequence.push(&scored(80.0 + difference), &scored(80.0)));
    let gain = sequence.standing().gain;
    assert_close(gain.mean, mean(&differences));
    assert_close(gain.round_variance, variance(&differences).unwrap());
    // scipy.stats.skew([1.5, -0.25, 3, 0, 2], bias=False)
    assert_close(gain.skewness, 0.076_072_577_431);
}

#[test]
fn nothing_is_decided_early_and_a_real_but_small_gain_is_skipped() {
    let decide = |rounds, level| alternating(rounds, level, 0.1).decision();
    assert_eq!(
        [decide(19, 5.0), decide(20, 5.0), decide(20, 0.5)],
        [Decision::Undecided, Decision::Use, Decision::Skip]
    );
    assert_eq!(alternating(20, 0.0, 0.0).interval(), Some([0.0, 0.0]));
    assert_eq!([0, 1, 19].map(|rounds| alternating(rounds, 1.0, 0.0).interval()), [None; 3]);
}

/// Each of 300 test sets has 150 examples, of which a model always gets about half right, and a further fifth by luck.
#[test]
fn the_interval_of_a_mean_score_covers_the_choice_of_test_examples() {
    let mut rng = Stream::new(1).rng();
    let covers = |_: &u32| {
        let chances: Vec<f64> = (0..150).map(|_| [1.0, 0.4][rng.below(2)]).collect();
        let trial = |_| {
            let (gold, right) = ([1.0; 150], Vec::from_iter(chances.iter().map(|&own| f64::from(rng.unit() < own))));
            let influence = influence::by_bin(Metric::Accuracy, &gold, &right, &[]);
            RoundScore { score: Metric::Accuracy.score(&gold, &right), influence }
        };
        let trials: Vec<RoundScore> = (0..20).map(trial).collect();
        (mean(&Vec::from_iter(trials.iter().map(|trial| trial.score))) - 70.0).abs()
            <= half_width(&trials, None).unwrap()
    };
    assert!((276..=296).contains(&(0..300).filter(covers).count()));
    assert_eq!(half_width(&[scored(1.0)], None), None);
}

#[test]
fn the_unseen_rate_is_the_upper_end_of_scipys_exact_interval() {
    // scipy.stats.binomtest(0, 20, alternative="less").proportion_ci().high
    assert!((unseen_rate(20) - 0.139_108_34).abs() < 1e-8);
}

#[test]
fn the_forecast_is_about_where_the_same_rounds_are_decided() {
    let more = alternating(20, 0.0, 3.0).rounds_to_settle().unwrap();
    let decide = |rounds: usize| alternating(rounds / 2 * 2, 0.0, 3.0).decision();
    assert_eq!([decide((20 + more) * 9 / 10), decide(20 + more + 1)], [Decision::Undecided, Decision::Skip]);
}

#[test]
fn the_p_value_is_the_level_at_which_the_interval_touches_zero() {
    let standing = alternating(30, 0.0, 2.0);
    let touching = alternating(30, standing.interval().unwrap()[1], 2.0);
    assert!((touching.p_value().unwrap() - ALPHA).abs() < 1e-6);
    assert_eq!([standing.p_value(), alternating(20, 0.01, 2.0).p_value()], [Some(1.0); 2]);
}

#[test]
fn too_few_examples_end_the_rounds_only_where_no_decision_can_come() {
    let ends = |mean: f64, example_variance: f64| {
        let gain = Gain { mean, round_variance: 4.0, skewness: 0.0, example_variance: Some(example_variance) };
        Standing { rules: ONE_ARM, rounds: 20, gain, clean: None }.is_out_of_reach()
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
                sequence.push(&arm, &baseline);
            }
        }
        let found = sequence.standing().gain.example_variance.unwrap();
        assert!((0.7..1.3).contains(&(found / expected)), "{found} with {folds:?} folds");
    }
}

#[test]
fn a_gain_on_noisy_texts_is_used_only_if_the_clean_score_loses_less_than_the_margin() {
    let decision = |loss: f64, noise: f64| {
        let (mut sequence, score) = (Sequence::new(ONE_ARM), |score| RoundScore { score, influence: Vec::new() });
        for side in [1.0, -1.0].repeat(15) {
            sequence.push(&score(8.0 + side), &score(0.0));
            sequence.push_clean([side * noise - loss, 0.0]);
        }
        sequence.standing().decision()
    };
    assert_eq!(
        [decision(0.5, 0.2), decision(0.5, 3.0), decision(0.5, 20.0), decision(1.5, 3.0), decision(1.5, 0.2)],
        [Decision::Use, Decision::Use, Decision::Undecided, Decision::Undecided, Decision::Skip]
    );
}
