use super::super::{assert_close, numbers, reference};
use super::component::Component;
use super::*;
use crate::stats::variance;

/// One config, with each seed's validation score equal to its test score.
fn run(tests: &[f64], keep: usize) -> Run {
    let mut finals: Vec<Scores> =
        (0..).zip(tests).map(|(seed, &test)| Scores { seed, validation: test, test }).collect();
    let search = vec![(0, finals[..1].to_vec())];
    finals.sort_by(|a, b| b.validation.total_cmp(&a.validation));
    Run { search, finals, keep, contributions: Vec::new() }
}

fn half_width(effect: &Effect) -> f64 {
    effect.interval().unwrap()[1] - effect.difference
}

fn repeated(differences: &[f64], spread: &[f64], keep: usize) -> Effect {
    let around = |level: f64| run(&spread.iter().map(|offset| level + offset).collect::<Vec<_>>(), keep);
    let (arms, baseline): (Vec<Run>, _) = (differences.iter().map(|&level| around(level)).collect(), around(0.0));
    Effect::between(&arms.iter().map(|arm| (arm, &baseline)).collect::<Vec<_>>(), false)
}

#[test]
fn repeats_of_one_trial_give_scipys_t_interval() {
    for case in reference("samples") {
        assert_close(half_width(&repeated(&numbers(&case["a"]), &[0.0], 1)), case["half_width"].as_f64().unwrap());
    }
}

#[test]
fn a_well_known_source_does_not_hide_how_few_the_repeats_or_seeds_are() {
    for mut effect in [repeated(&[1.0, 3.0], &[0.0], 1), Effect::over_contexts(&[vec![1.0; 2], vec![3.0; 2]], &[0, 1])]
    {
        effect.components.push(Component::new(Source::TestExamples, 2.0, 999.0));
        // Student's t has 12.7062 on one degree of freedom.
        assert!((half_width(&effect) - 12.7062).abs() < 1e-4);
        assert!((Effect { difference: 12.7062, ..effect }.p_value().unwrap() - 0.05).abs() < 1e-6);
    }
}

#[test]
fn two_seeds_that_agree_by_chance_do_not_hide_that_their_examples_disagree() {
    // Each trial gets its own tenth of 1,000 examples wrong, except that the arm mends five of them.
    let of = |first: usize, mended: usize| {
        let trial = |seed: usize| {
            let wrong = 100 * (first + seed) + mended..100 * (first + seed + 1);
            Vec::from_iter((0..1000).map(|example| if wrong.contains(&example) { 0.0 } else { 100.0 }))
        };
        Run { contributions: vec![trial(0), trial(1)], ..run(&[90.0 + mended as f64 / 10.0; 2], 2) }
    };
    let effect = Effect::between(&[(&of(0, 5), &of(2, 0))], true);
    // scipy.stats.ttest_1samp([-50] * 190 + [50] * 200 + [0] * 610, 0).confidence_interval()
    assert!((half_width(&effect) - 1.938_4).abs() < 1e-3, "{effect:?}");
    assert_eq!(effect.verdict(1.0), Verdict::CannotTell);
}

#[test]
fn with_every_seed_kept_the_variance_is_that_of_the_paired_differences() {
    let (ours, theirs) = ([84.0, 85.5, 86.0, 87.0, 88.5, 85.0], [83.0, 84.0, 85.5, 85.0, 88.0, 84.5]);
    let differences: Vec<f64> = ours.iter().zip(theirs).map(|(a, b)| a - b).collect();
    let effect = Effect::between(&[(&run(&ours, 6), &run(&theirs, 6))], true);
    let ratio = effect.components[0].variance / (variance(&differences).unwrap() / 6.0);
    assert!((0.85..1.15).contains(&ratio), "{ratio}");
}

#[test]
fn an_arm_that_only_just_escapes_keeping_a_failed_run_is_not_called_equal() {
    let successful: Vec<f64> = (0..20).map(|seed| 85.0 + f64::from(seed % 5) / 10.0).collect();
    let verdict = |failed: usize| {
        let mut tests = successful.clone();
        tests[20 - failed..].fill(50.0);
        Effect::between(&[(&run(&tests, 10), &run(&successful, 10))], true).verdict(1.0)
    };
    assert_eq!([verdict(2), verdict(8)], [Verdict::NoUsefulEffect, Verdict::CannotTell]);
}

#[test]
fn the_repeats_that_would_settle_it_allow_for_their_own_few_degrees_of_freedom() {
    let spread: Vec<f64> = (0..20).map(|seed| f64::from(seed) / 5.0).collect();
    let once = repeated(&[0.0], &spread, 20);
    let error = once.components[0].variance.sqrt();
    let once = Effect { difference: 1.9 * error, ..once };
    // Twice the seeds would do. But 1.9 root 3 is under t's 4.30 for three repeats; 1.9 root 4 is over 3.18 for four.
    assert_eq!(once.factor_to_settle(&[Source::Seeds], 0.0), Some(2));
    assert_eq!(once.factor_to_settle(&[Source::Seeds, Source::Search, Source::TrainingSample], 0.0), Some(4));
}
