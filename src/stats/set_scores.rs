//! Scores of predictions that are sets: the labels of a text, or the entities of a sentence.
//!
//! Each score is a mean of ratios, to whose numerators and denominators the examples add. Such a score has no value
//! for one example, so each example is given its jackknife pseudo-value, from which the intervals are made.

use std::collections::{BTreeMap, HashSet};

use super::entities::Entity;
use super::mean;

/// A score in points.
pub struct SetScore {
    pub score: f64,
    /// A value for each example. Their mean is the score, and varies between test sets as the score does.
    pub contributions: Vec<f64>,
}

/// What one example adds to one ratio: the ratio's number, and then the numerator and the denominator.
type Share = (u32, [f64; 2]);

/// The mean of the ratios whose denominator is not zero. An example has at most one share in each ratio.
fn mean_of_ratios(examples: impl Iterator<Item = Vec<Share>>) -> SetScore {
    let (examples, mut totals) = (Vec::from_iter(examples), BTreeMap::<u32, [f64; 2]>::new());
    for &(ratio, [right, all]) in examples.iter().flatten().filter(|(_, [_, all])| *all > 0.0) {
        let total = totals.entry(ratio).or_default();
        *total = [total[0] + right, total[1] + all];
    }
    let scale = 100.0 / totals.len().max(1) as f64;
    let score = totals.values().fold(0.0, |sum, [right, all]| sum + right / all) * scale;
    // How far a ratio falls when the example is left out.
    let change = |&(ratio, [own_right, own_all]): &Share| match totals.get(&ratio) {
        Some(&[right, all]) if all > own_all => right / all - (right - own_right) / (all - own_all),
        _ => 0.0,
    };
    let others = examples.len() as f64 - 1.0;
    let changes: Vec<f64> = examples.iter().map(|own| others * scale * own.iter().map(change).sum::<f64>()).collect();
    let middle = mean(&changes);
    SetScore { score, contributions: changes.iter().map(|change| score + change - middle).collect() }
}

/// F1 is twice the right items, over the gold and the predicted ones together.
fn f1_share(right: usize, gold: usize, predicted: usize) -> [f64; 2] {
    [2.0 * right as f64, (gold + predicted) as f64]
}

/// F1 over all the labels of all the examples. Each example is its gold labels and its predicted ones.
pub fn micro_f1(examples: &[[&[u32]; 2]]) -> SetScore {
    mean_of_ratios(examples.iter().map(|[gold, predicted]| {
        let right = gold.iter().filter(|label| predicted.contains(label)).count();
        vec![(0, f1_share(right, gold.len(), predicted.len()))]
    }))
}

/// The mean F1 of the labels that are gold or predicted for some example.
pub fn macro_f1(examples: &[[&[u32]; 2]]) -> SetScore {
    mean_of_ratios(examples.iter().map(|[gold, predicted]| {
        let share = |label: &u32| {
            let [is_gold, is_predicted] = [gold, predicted].map(|labels| usize::from(labels.contains(label)));
            (*label, f1_share(is_gold * is_predicted, is_gold, is_predicted))
        };
        gold.iter().chain(predicted.iter().filter(|label| !gold.contains(label))).map(share).collect()
    }))
}

/// The best micro-F1, or else macro-F1, of predicting one set of labels for every example. That set is the commonest few.
pub fn of_best_constant_set(gold: &[&[u32]], is_macro: bool) -> f64 {
    let mut counts = BTreeMap::<u32, f64>::new();
    gold.iter().copied().flatten().for_each(|&label| *counts.entry(label).or_default() += 1.0);
    let (mut counts, examples) = (Vec::from_iter(counts.into_values()), gold.len() as f64);
    counts.sort_by(|a, b| b.total_cmp(a));
    if is_macro {
        return counts.iter().map(|count| 200.0 * count / (count + examples) / counts.len() as f64).sum();
    }
    let (all, mut right) = (counts.iter().sum::<f64>(), 0.0);
    let with_next = |(count, predicted): (f64, u32)| {
        right += count;
        200.0 * right / (all + f64::from(predicted) * examples)
    };
    counts.into_iter().zip(1..).map(with_next).fold(0.0, f64::max)
}

/// The share of all words that get their gold tag. Each sentence is its gold tags and its predicted ones.
pub fn tag_accuracy(sentences: &[[&[u32]; 2]]) -> SetScore {
    mean_of_ratios(sentences.iter().map(|[gold, predicted]| {
        let right = gold.iter().zip(*predicted).filter(|(gold, predicted)| gold == predicted).count();
        vec![(0, [right as f64, gold.len() as f64])]
    }))
}

/// F1 over all entities. One is right only if its type and both its ends are.
pub fn entity_f1(sentences: &[[Vec<Entity<'_>>; 2]]) -> SetScore {
    mean_of_ratios(sentences.iter().map(|[gold, predicted]| {
        let known: HashSet<&Entity<'_>> = gold.iter().collect();
        let right = predicted.iter().filter(|entity| known.contains(entity)).count();
        vec![(0, f1_share(right, gold.len(), predicted.len()))]
    }))
}

/// The names of the counts that [`outcomes`] gives.
pub const OUTCOMES: [&str; 5] = ["right", "mistyped", "wrong_bounds", "missed", "spurious"];

/// How many gold entities of a sentence are right, have their ends right but not their type, overlap a predicted
/// entity with other ends, or overlap none; and how many predicted entities overlap no gold one.
pub fn outcomes([gold, predicted]: &[Vec<Entity<'_>>; 2]) -> [usize; 5] {
    // The entities of one sentence are in order, and do not overlap each other.
    fn first_overlap<'a, 'b>(entity: &Entity<'_>, others: &'a [Entity<'b>]) -> Option<&'a Entity<'b>> {
        let first = others.partition_point(|other| other.words.end <= entity.words.start);
        others.get(first).filter(|other| other.words.start < entity.words.end)
    }
    let mut counts = [0; 5];
    for entity in gold {
        counts[match first_overlap(entity, predicted) {
            Some(other) if other == entity => 0,
            Some(other) if other.words == entity.words => 1,
            Some(_) => 2,
            None => 3,
        }] += 1;
    }
    counts[4] = predicted.iter().filter(|entity| first_overlap(entity, gold).is_none()).count();
    counts
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::super::entities::{entities, parse};
    use super::super::{assert_close, variance};
    use super::*;

    /// The cases that `tests/reference/set_values.py` had scikit-learn and seqeval score.
    fn cases<T: serde::de::DeserializeOwned>(name: &str) -> Vec<(Vec<[Vec<T>; 2]>, Value)> {
        let all: Value = serde_json::from_str(include_str!("../../tests/reference/set_values.json")).unwrap();
        let cases = all[name].as_array().filter(|cases| !cases.is_empty()).unwrap();
        cases.iter().map(|case| (serde_json::from_value(case["examples"].clone()).unwrap(), case.clone())).collect()
    }

    #[track_caller]
    fn check(found: SetScore, expected: &Value) {
        assert_close(found.score, expected["score"].as_f64().unwrap());
        assert_close(mean(&found.contributions), found.score);
        let error = (variance(&found.contributions).unwrap() / found.contributions.len() as f64).sqrt();
        assert_close(error, expected["jackknife_error"].as_f64().unwrap());
    }

    #[test]
    fn the_best_constant_set_is_the_best_of_all_sets() {
        let gold: [&[u32]; 5] = [&[0, 1], &[0], &[0, 2], &[1], &[]];
        for (score, is_macro) in [(micro_f1 as fn(&[[&[u32]; 2]]) -> SetScore, false), (macro_f1, true)] {
            let of_set = |bits: u32| {
                let set: Vec<u32> = (0..3).filter(|label| bits >> label & 1 == 1).collect();
                score(&gold.map(|own| [own, &set[..]])).score
            };
            assert!(((0..8).map(of_set).fold(0.0, f64::max) - of_best_constant_set(&gold, is_macro)).abs() < 1e-9);
        }
    }

    #[test]
    fn label_scores_and_their_errors_match_scikit_learn() {
        for (examples, case) in cases::<u32>("labels") {
            let examples: Vec<[&[u32]; 2]> = examples.iter().map(|[gold, predicted]| [&gold[..], predicted]).collect();
            check(micro_f1(&examples), &case["micro"]);
            check(macro_f1(&examples), &case["macro"]);
        }
        assert_eq!(macro_f1(&[[&[], &[]], [&[], &[]]]).contributions, [0.0; 2]);
    }

    #[test]
    fn tag_scores_and_their_errors_match_seqeval_even_for_malformed_tags() {
        for (sentences, case) in cases::<String>("tags") {
            let found =
                sentences.iter().map(|both| both.each_ref().map(|tags| entities(tags.iter().map(|tag| parse(tag)))));
            check(entity_f1(&found.collect::<Vec<_>>()), &case["f1"]);
            let number = |tag: &String| tag.bytes().fold(0, |number, byte| number * 256 + u32::from(byte));
            let numbers: Vec<[Vec<u32>; 2]> =
                sentences.iter().map(|both| both.each_ref().map(|tags| tags.iter().map(number).collect())).collect();
            check(
                tag_accuracy(&numbers.iter().map(|[gold, predicted]| [&gold[..], predicted]).collect::<Vec<_>>()),
                &case["accuracy"],
            );
        }
    }

    #[test]
    fn each_gold_entity_has_one_outcome() {
        let both = ["B-X O B-X O B-X I-X O B-X O O", "B-X O B-Y O B-X B-X O O O B-Y"];
        assert_eq!(outcomes(&both.map(|tags| entities(tags.split(' ').map(parse)))), [1; 5]);
    }
}
