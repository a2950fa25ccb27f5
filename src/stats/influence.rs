//! How much each test example moves a trial's score. From this, rounds tell how far a gain depends on the test set.

use std::collections::HashMap;

use super::mean;
use super::metrics::{Metric, pearson, products, ranks};

/// Examples are added up in this many bins, so that a round costs the same however large its test set is.
pub const BINS: usize = 256;

/// For each bin, how far its examples put the score above what average examples would. The bins add up to zero.
///
/// `ids` names each tested example, and must give an example the same number in every round. Examples that rise and
/// fall together, such as the rows of one group, share a number. Questions are always grouped by their contexts.
pub fn by_bin(metric: Metric, gold: &[f64], predicted: &[f64], ids: &[usize]) -> Vec<f64> {
    let values = of_examples(metric, gold, predicted);
    let (middle, mut bins) = (mean(&values), vec![0.0; BINS]);
    let has_contexts = matches!(metric, Metric::F1 | Metric::ExactMatch);
    for (place, value) in values.iter().enumerate() {
        let id = if has_contexts { gold[place] as usize } else { ids.get(place).copied().unwrap_or(place) };
        bins[bin_of(id)] += (value - middle) / values.len() as f64;
    }
    bins
}

/// A fixed hash (the finaliser of SplitMix64), so that a pattern in a file's rows does not line up with the bins.
fn bin_of(id: usize) -> usize {
    let mixed = (id as u64 ^ id as u64 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    ((mixed ^ mixed >> 31) % BINS as u64) as usize
}

/// A value for each example, whose mean varies between test sets as the score does.
fn of_examples(metric: Metric, gold: &[f64], predicted: &[f64]) -> Vec<f64> {
    match metric {
        Metric::F1 | Metric::ExactMatch => predicted.to_vec(),
        Metric::MacroF1 => macro_f1(gold, predicted),
        Metric::Matthews => leave_one_out(metric, gold, predicted),
        Metric::Pearson => correlation(gold, predicted),
        Metric::Spearman => correlation(&ranks(gold), &ranks(predicted)),
        _ => metric.contributions(gold, predicted),
    }
}

/// The jackknife: `(n - 1) (score - score without the example)`. Examples of one gold and one predicted class agree.
fn leave_one_out(metric: Metric, gold: &[f64], predicted: &[f64]) -> Vec<f64> {
    let (whole, mut known) = (metric.score(gold, predicted), HashMap::new());
    let value = |place: usize| {
        let without = |values: &[f64]| [&values[..place], &values[place + 1..]].concat();
        *known
            .entry((gold[place].to_bits(), predicted[place].to_bits()))
            .or_insert_with(|| (gold.len() - 1) as f64 * (whole - metric.score(&without(gold), &without(predicted))))
    };
    (0..gold.len()).map(value).collect()
}

/// The jackknife in closed form, since leaving an example out changes the F1 of at most two classes.
fn macro_f1(gold: &[f64], predicted: &[f64]) -> Vec<f64> {
    let pairs = || gold.iter().zip(predicted).map(|(&gold, &predicted)| (gold as usize, predicted as usize));
    // A class's F1 is `right / named`, where an example counts once as gold and once as predicted.
    let classes = pairs().map(|(gold, predicted)| gold.max(predicted) + 1).max().unwrap_or(0);
    let (mut right, mut named) = (vec![0.0; classes], vec![0.0; classes]);
    for (gold, predicted) in pairs() {
        for class in [gold, predicted] {
            named[class] += 1.0;
            right[class] += f64::from(gold == predicted);
        }
    }
    let scale = 100.0 * (gold.len() as f64 - 1.0) / named.iter().filter(|&&count| count > 0.0).count() as f64;
    let change = |class: usize, own_right: f64, own_named: f64| match named[class] - own_named {
        0.0 => 0.0,
        rest => right[class] / named[class] - (right[class] - own_right) / rest,
    };
    let value = |(gold, predicted)| match gold == predicted {
        true => scale * change(gold, 2.0, 2.0),
        false => scale * (change(gold, 0.0, 1.0) + change(predicted, 0.0, 1.0)),
    };
    pairs().map(value).collect()
}

/// The influence function of a correlation `r`: `x y - r (x² + y²) / 2`, for standardised `x` and `y`.
fn correlation(first: &[f64], second: &[f64]) -> Vec<f64> {
    let r = pearson(first, second);
    if r == 0.0 {
        return vec![0.0; first.len()];
    }
    let [first, second] = [first, second].map(|values| {
        let (middle, deviation) = (mean(values), (products(values, values) / values.len() as f64).sqrt());
        values.iter().map(move |value| (value - middle) / deviation)
    });
    first.zip(second).map(|(x, y)| 100.0 * (x * y - r * (x * x + y * y) / 2.0)).collect()
}

#[cfg(test)]
mod tests {
    use super::super::{assert_close, numbers, reference, variance};
    use super::*;

    #[test]
    fn the_values_give_the_standard_error_of_scipys_bootstrap() {
        for case in reference("metrics") {
            let metric: Metric = serde_json::from_value(case["metric"].clone()).unwrap();
            let (gold, predicted) = (numbers(&case["gold"]), numbers(&case["predicted"]));
            let values = of_examples(metric, &gold, &predicted);
            let binned = by_bin(metric, &gold, &predicted, &[]).iter().map(|value| value * value).sum::<f64>();
            for variance in [variance(&values).unwrap() / values.len() as f64, binned] {
                let ratio = variance.sqrt() / case["error"].as_f64().unwrap();
                assert!((0.85..1.15).contains(&ratio), "{metric}: {ratio}");
            }
        }
    }

    #[test]
    fn the_closed_form_for_macro_f1_is_the_jackknife() {
        let (gold, predicted) = ([0.0, 0.0, 0.0, 1.0, 1.0, 3.0, 3.0], [0.0, 0.0, 1.0, 1.0, 3.0, 3.0, 0.0]);
        for (found, expected) in
            macro_f1(&gold, &predicted).into_iter().zip(leave_one_out(Metric::MacroF1, &gold, &predicted))
        {
            assert_close(found, expected);
        }
    }
}
