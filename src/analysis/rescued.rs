//! Section 4.1 of Longpre et al.: the test examples that one model gets right only with augmentation, and that another
//! gets right without. Are their words rarer, and their labels skewed?

use std::collections::HashMap;

use super::arms::Analysis;
use super::cells::CellResult;
use super::paper::is_augmenting;
use crate::results::extras::DatasetFacts;
use crate::stats::random::Stream;
use crate::study::{BASELINE, Cell};

const RANDOM_SAMPLES: usize = 200;

pub struct Rescued<'a> {
    /// The augmenting arm of the model that needs it.
    pub cell: &'a Cell,
    pub other_model: &'a str,
    pub facts: &'a DatasetFacts,
    /// Places among the test examples.
    pub examples: Vec<usize>,
    /// Words that occur in these examples and nowhere else in the dataset.
    pub rare_words: usize,
    /// The same, averaged over random samples of as many test examples.
    pub random_rare_words: f64,
    /// The label that is most over-represented, its share here, and its share of the test set.
    pub skew: (&'a str, f64, f64),
}

/// For each test example, whether most of the kept trials get it right.
fn mostly_right(result: &CellResult<'_>, gold: &[f64]) -> Option<Vec<bool>> {
    let predictions: Vec<Vec<f64>> = result
        .kept()
        .iter()
        .map(|trial| trial.test_predictions().filter(|all| all.len() == gold.len()))
        .collect::<Option<_>>()?;
    let right = |example: usize| {
        predictions.iter().filter(|trial| trial[example] == gold[example]).count() * 2 > predictions.len()
    };
    (!predictions.is_empty()).then(|| (0..gold.len()).map(right).collect())
}

fn occurrences(facts: &DatasetFacts, examples: impl Iterator<Item = usize>) -> HashMap<u32, usize> {
    let mut counts = HashMap::new();
    examples.flat_map(|example| &facts.rare_words[example]).for_each(|&word| *counts.entry(word).or_default() += 1);
    counts
}

/// For every ordered pair of models, at each dataset's smallest size.
pub fn all<'a>(analysis: &Analysis<'a>) -> Vec<Rescued<'a>> {
    let models = analysis.axis(|cell| cell.model.as_str());
    let is_smallest = |cell: &Cell| {
        !analysis
            .sizes()
            .iter()
            .any(|&size| size < cell.size && analysis.cell(&Cell { size, ..cell.clone() }).is_some())
    };
    let augmented =
        analysis.cells.iter().filter(|result| is_augmenting(&result.cell.augmentation) && is_smallest(result.cell));
    let others = |result: &CellResult<'a>| {
        models
            .iter()
            .filter(|other| **other != result.cell.model)
            .filter_map(|other| rescued(analysis, result, other))
            .collect::<Vec<_>>()
    };
    augmented.flat_map(others).collect()
}

fn rescued<'a>(analysis: &Analysis<'a>, result: &CellResult<'a>, other_model: &'a str) -> Option<Rescued<'a>> {
    let facts = analysis.results.extras.datasets.get(&result.cell.dataset)?;
    let (gold, plain) = (&facts.test_gold, result.cell.with_arm(BASELINE));
    if facts.classes.is_empty() || facts.rare_words.len() != gold.len() {
        return None;
    }
    let (with, without) = (mostly_right(result, gold)?, mostly_right(analysis.cell(&plain)?, gold)?);
    let other = mostly_right(analysis.cell(&Cell { model: other_model.into(), ..plain })?, gold)?;
    let examples: Vec<usize> =
        (0..gold.len()).filter(|&example| with[example] && !without[example] && other[example]).collect();

    let everywhere = occurrences(facts, 0..gold.len());
    let rare = |examples: &[usize]| {
        occurrences(facts, examples.iter().copied()).iter().filter(|(word, count)| everywhere[word] == **count).count()
    };
    let mut rng = Stream::new(0).child("rare words").rng();
    let random: usize = (0..RANDOM_SAMPLES).map(|_| rare(&rng.permutation(gold.len())[..examples.len()])).sum();
    let shares = facts.classes.iter().zip(0..).map(|(name, class): (_, u32)| {
        let here = examples.iter().filter(|&&example| gold[example] == f64::from(class)).count();
        let overall = gold.iter().filter(|&&label| label == f64::from(class)).count();
        (name.as_str(), here as f64 / examples.len().max(1) as f64, overall as f64 / gold.len() as f64)
    });
    let skew = shares.max_by(|a, b| (a.1 - a.2).total_cmp(&(b.1 - b.2)))?;
    let (rare_words, random_rare_words) = (rare(&examples), random as f64 / RANDOM_SAMPLES as f64);
    Some(Rescued { cell: result.cell, other_model, facts, examples, rare_words, random_rare_words, skew })
}
