//! The strata of examples: the things that every split or fold should have its share of.

use std::collections::HashMap;

use super::dataset::Dataset;
use super::example::Label;
use crate::options::TaskKind;

/// A regression is stratified by this many ranges of its labels, each with about as many examples.
const QUANTILES: usize = 5;

/// For each of `rows`, its strata in ascending order: its class, its labels, its tags, or the range that its value is
/// in. A question has none.
pub fn of(dataset: &Dataset, rows: &[usize]) -> Vec<Vec<u32>> {
    let mut values: Vec<f64> = rows.iter().map(|&row| dataset.examples[row].label.number()).collect();
    values.sort_by(f64::total_cmp);
    let strata = |&row: &usize| match dataset.examples[row].label {
        Label::Class(class) if dataset.task == TaskKind::MultiLabel => {
            dataset.label_sets.members[class as usize].clone()
        }
        Label::Class(class) => vec![class],
        Label::Value(value) => vec![(values.partition_point(|&other| other < value) * QUANTILES / values.len()) as u32],
        Label::Unknown => {
            let mut tags = dataset.examples[row].tags.as_deref().unwrap_or_default().to_vec();
            tags.sort_unstable();
            tags.dedup();
            tags
        }
    };
    rows.iter().map(strata).collect()
}

/// How many examples are in each stratum.
pub fn sizes<'a>(strata: impl Iterator<Item = &'a Vec<u32>>) -> HashMap<u32, usize> {
    let mut sizes = HashMap::new();
    strata.flatten().for_each(|&stratum| *sizes.entry(stratum).or_default() += 1);
    sizes
}

/// `rows` in an order in which every stretch has about its share of each stratum. A group's rows stay adjacent.
///
/// An example may be in several strata, so it is filed under its rarest, as in iterative stratification (Sechidis et
/// al. 2011). The examples filed under each stratum are then spread evenly over the whole order.
pub fn interleaved(dataset: &Dataset, rows: &[usize]) -> Vec<usize> {
    let strata = of(dataset, rows);
    let sizes = sizes(strata.iter());
    let places: Vec<usize> = (0..rows.len()).collect();
    let group = |place: usize| dataset.group(rows[place]);
    let mut by_rarest: HashMap<Option<u32>, Vec<&[usize]>> = HashMap::new();
    for together in places.chunk_by(|&a, &b| group(a).is_some() && group(a) == group(b)) {
        let rarest = together.iter().flat_map(|&place| &strata[place]).min_by_key(|&stratum| (sizes[stratum], stratum));
        by_rarest.entry(rarest.copied()).or_default().push(together);
    }
    let mut positioned: Vec<(f64, &[usize])> = Vec::new();
    for groups in by_rarest.into_values() {
        let position = |nth: usize| (nth as f64 + 0.5) / groups.len() as f64;
        positioned.extend(groups.iter().enumerate().map(|(nth, &together)| (position(nth), together)));
    }
    positioned.sort_by(|a, b| a.0.total_cmp(&b.0).then(a.1[0].cmp(&b.1[0])));
    positioned.into_iter().flat_map(|(_, together)| together).map(|&place| rows[place]).collect()
}
