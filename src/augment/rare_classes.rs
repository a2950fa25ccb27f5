//! `classes = "rare"`: any method, with its rows given to the smallest classes first.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

use super::augmenter::{Augmenter, Cost};
use super::request::{Request, Sink};
use crate::data::{Example, Label};
use crate::options::MethodSettings;
use crate::system::error::{Error, Result};
use crate::system::stop::Stop;

/// Changes how many rows each source gives, and leaves the rest to the method inside.
pub struct RareFirst(pub Box<dyn Augmenter>);

/// The same number of rows in all. Each in turn goes to the class that is then the smallest, and a class spreads its
/// rows evenly over its examples. So 90 and 10 examples at a dose of 1 get 10 and 90 rows.
fn rebalanced<'a>(request: &Request<'a>) -> Request<'a> {
    let mut members: BTreeMap<u32, Vec<usize>> = BTreeMap::new();
    for source in request.stream.child("rare").rng().permutation(request.sources.len()) {
        if let Label::Class(class) = request.sources[source].label {
            members.entry(class).or_default().push(source);
        }
    }
    // Classes of equal size take turns in a random order, so that the first class is not always favoured.
    let mut classes: Vec<Vec<usize>> = members.into_values().collect();
    request.stream.child("ties").rng().shuffle(&mut classes);
    let mut smallest: BinaryHeap<_> = classes.iter().map(Vec::len).zip(0..).map(Reverse).collect();
    let mut counts = vec![0; request.sources.len()];
    for _ in 0..request.counts.iter().sum() {
        let Some(Reverse((size, class))) = smallest.pop() else { break };
        let sources: &Vec<usize> = &classes[class];
        counts[sources[size % sources.len()]] += 1;
        smallest.push(Reverse((size + 1, class)));
    }
    Request { counts, stop: request.stop.clone(), ..*request }
}

impl Augmenter for RareFirst {
    fn make(&self, request: &Request<'_>, sink: Sink<'_>) -> Result<()> {
        self.0.make(&rebalanced(request), sink)
    }

    fn check(&self, examples: &[Example], indices: &[usize], classes: &[String]) -> Result<()> {
        if !examples.iter().any(|example| matches!(example.label, Label::Class(_))) {
            return Err(Error::input("`classes` is \"rare\", but the examples do not have one class each")
                .help("leave `classes` out, or choose a column of classes as the label"));
        }
        self.0.check(examples, indices, classes)
    }

    fn digest(&self) -> String {
        self.0.digest()
    }

    fn state_defaults(&self, settings: &mut MethodSettings) {
        self.0.state_defaults(settings);
    }

    fn prepare(&self, sources: &[&Example], stop: &Stop) -> Result<()> {
        self.0.prepare(sources, stop)
    }

    fn prepare_for(&self, requests: &[Request<'_>]) -> Result<()> {
        self.0.prepare_for(&requests.iter().map(rebalanced).collect::<Vec<_>>())
    }

    fn estimate(&self, requests: &[Request<'_>]) -> Result<Option<Cost>> {
        self.0.estimate(&requests.iter().map(rebalanced).collect::<Vec<_>>())
    }

    fn cost(&self, request: &Request<'_>) -> Option<Cost> {
        self.0.cost(&rebalanced(request))
    }

    fn keep_apart_from(&self, held_out: &[&Example]) -> Result<()> {
        self.0.keep_apart_from(held_out)
    }

    fn is_slow(&self) -> bool {
        self.0.is_slow()
    }

    fn suits_several_datasets(&self) -> bool {
        self.0.suits_several_datasets()
    }

    fn needs_english(&self) -> bool {
        self.0.needs_english()
    }

    fn notes(&self, request: &Request<'_>) -> Vec<String> {
        self.0.notes(&rebalanced(request))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::stats::random::Stream;
    use crate::study::Config;

    /// The rows that each class gets. No example of a class may give two rows more than another.
    fn added(sizes: &[usize], dose: f64) -> Vec<usize> {
        let labels = sizes.iter().zip(0..).flat_map(|(&size, class)| vec![Label::Class(class); size]);
        let examples: Vec<Example> = labels.map(|label| Example::new("text".into(), None, label)).collect();
        let (sources, config) = (Vec::from_iter(&examples), Config::with_dose(dose));
        let mut counts = rebalanced(&Request::new(&sources, &[], &[], &config, Stream::new(1))).counts.into_iter();
        let of_class = |&size: &usize| {
            let own: Vec<usize> = counts.by_ref().take(size).collect();
            assert!(own.iter().max().unwrap() - own.iter().min().unwrap() <= 1);
            own.iter().sum()
        };
        sizes.iter().map(of_class).collect()
    }

    #[test]
    fn the_smallest_classes_are_filled_first_and_the_dose_is_kept() {
        assert_eq!(added(&[90, 10], 1.0), [10, 90]);
        assert_eq!(added(&[90, 10], 0.5), [0, 50]);
        assert_eq!(added(&[70, 7, 23], 0.1), [0, 10, 0]);
        assert_eq!(added(&[70, 7, 23], 0.5), [0, 33, 17]);
        assert_eq!(added(&[5, 5], 2.0), [10, 10]);
    }
}
