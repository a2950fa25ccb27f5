//! The errors of a classifier: which classes it confuses, and which test examples an arm fixes and breaks.

use super::arms::Analysis;
use super::cells::CellResult;
use crate::protocol::rounds::tested;
use crate::results::extras::DatasetFacts;
use crate::stats::order::grouped;
use crate::study::Metric;

/// The class that a cell gives each test example.
pub struct Classified<'a> {
    pub facts: &'a DatasetFacts,
    /// The class that most of the cell's kept trials give. A tie goes to the earlier trial.
    pub predicted: Vec<usize>,
}

/// What an arm changes about the baseline's predictions, in numbers of test examples.
#[derive(Debug, PartialEq, Eq)]
pub struct Changes {
    /// Wrong for the baseline and right for the arm.
    pub fixed: usize,
    /// Right for the baseline and wrong for the arm.
    pub broken: usize,
    pub wrong_for_both: usize,
}

impl<'a> Classified<'a> {
    /// `None` unless the dataset has one class for each example, and the stored predictions cover every example.
    pub fn of(analysis: &Analysis<'a>, result: &CellResult<'_>) -> Option<Self> {
        result.metric().filter(|metric| matches!(metric, Metric::Accuracy | Metric::MacroF1 | Metric::Matthews))?;
        let facts = analysis.results.extras.datasets.get(&result.cell.dataset)?;
        // Under cross-validation a trial predicts only the examples of its own fold.
        let mut votes = vec![Vec::new(); facts.test_gold.len()];
        for trial in result.kept() {
            let (_, predicted, places) = tested(&facts.test_gold, trial)?;
            places.into_iter().zip(predicted).for_each(|(place, class)| votes[place].push(class));
        }
        Self::by_vote(facts, &votes)
    }

    /// `votes` has, for each test example, the classes that the trials give it.
    fn by_vote(facts: &'a DatasetFacts, votes: &[Vec<f64>]) -> Option<Self> {
        let is_class = |value: &f64| value.fract() == 0.0 && (0.0..facts.classes.len() as f64).contains(value);
        if votes.is_empty() || !facts.test_gold.iter().chain(votes.iter().flatten()).all(is_class) {
            return None;
        }
        let winner = |votes: &Vec<f64>| {
            let by_class = grouped(votes.iter().map(|&class| class as usize), |class| *class);
            by_class.iter().rev().max_by_key(|(_, votes)| votes.len()).map(|(class, _)| *class)
        };
        Some(Self { facts, predicted: votes.iter().map(winner).collect::<Option<_>>()? })
    }

    pub fn gold(&self, example: usize) -> usize {
        self.facts.test_gold[example] as usize
    }

    pub fn is_wrong(&self, example: usize) -> bool {
        self.predicted[example] != self.gold(example)
    }

    pub fn changes_from(&self, baseline: &Self) -> Changes {
        let count = |wrong: [bool; 2]| {
            (0..self.predicted.len()).filter(|&nth| [baseline.is_wrong(nth), self.is_wrong(nth)] == wrong).count()
        };
        Changes { fixed: count([true, false]), broken: count([false, true]), wrong_for_both: count([true, true]) }
    }

    /// The `limit` classes that are part of the most errors, in the dataset's order.
    pub fn most_confused(&self, limit: usize) -> Vec<usize> {
        let mut errors = vec![0; self.facts.classes.len()];
        for example in (0..self.predicted.len()).filter(|&example| self.is_wrong(example)) {
            errors[self.gold(example)] += 1;
            errors[self.predicted[example]] += 1;
        }
        let mut classes = Vec::from_iter(0..errors.len());
        classes.sort_by_key(|&class| std::cmp::Reverse(errors[class]));
        classes.truncate(limit);
        classes.sort_unstable();
        classes
    }

    /// The confusion matrix of `classes`: a row for each as the gold class, and a column for each as the predicted.
    pub fn matrix(&self, classes: &[usize]) -> Vec<Vec<usize>> {
        let mut counts = vec![vec![0; classes.len()]; classes.len()];
        let place = |class: usize| classes.iter().position(|&listed| listed == class);
        for (example, &predicted) in self.predicted.iter().enumerate() {
            if let Some((row, column)) = place(self.gold(example)).zip(place(predicted)) {
                counts[row][column] += 1;
            }
        }
        counts
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_kept_trials_vote_and_the_errors_are_counted() {
        let classes = ["a", "b", "c"].map(String::from).into();
        let facts = DatasetFacts { classes, test_gold: vec![0.0, 1.0, 1.0, 2.0, 2.0], ..DatasetFacts::default() };
        let votes =
            [[0.0, 1.0, 0.0], [2.0, 1.0, 0.0], [1.0, 1.0, 2.0], [0.0, 1.0, 1.0], [2.0, 1.0, 2.0]].map(Vec::from);
        let arm = Classified::by_vote(&facts, &votes).unwrap();
        assert_eq!(arm.predicted, [0, 2, 1, 1, 2]);
        assert_eq!(arm.matrix(&[0, 1, 2]), [[1, 0, 0], [0, 1, 1], [0, 1, 1]]);
        assert_eq!(arm.most_confused(2), [1, 2]);
        let baseline = Classified::by_vote(&facts, &[1.0, 1.0, 1.0, 0.0, 1.0].map(|class| vec![class])).unwrap();
        assert_eq!(arm.changes_from(&baseline), Changes { fixed: 2, broken: 1, wrong_for_both: 1 });
        // An example that no trial predicted, and a class that the dataset lacks.
        assert!([vec![], vec![3.0]].into_iter().all(|bad| Classified::by_vote(&facts, &vec![bad; 5]).is_none()));
    }
}
