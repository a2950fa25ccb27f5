//! Which way a score is better, and what is known of the two scores of imported trials.

use serde::{Deserialize, Serialize};

use super::metrics::{pearson, ranks};
use super::t_above;
pub use crate::options::Direction;

const MINIMISED: &str = "loss losses error errors err mse rmse nrmse mae medae mape smape msle rmsle wer cer ter eer \
    ppl perplexity nll logloss xent entropy crossentropy ce bce brier ece bpc bpb fid distance divergence kl kld \
    regret deviance misclassification fpr fnr";
const MAXIMISED: &str = "accuracy acc f fscore fmeasure fbeta em match mcc matthews spearman spearmanr pearson \
    pearsonr correlation corr kappa auc auroc auprc precision recall bleu sacrebleu rouge rougel rougelsum meteor \
    chrf bertscore comet map mrr ndcg iou miou dice reward likelihood las uas";

/// The words of a name, in lower case. `val/MeanSquaredError` has four.
pub fn words(name: &str) -> Vec<String> {
    let (mut spaced, mut after_lower) = (String::new(), false);
    for letter in name.chars() {
        spaced.extend((after_lower && letter.is_uppercase()).then_some(' '));
        spaced.extend(letter.to_lowercase());
        after_lower = letter.is_lowercase();
    }
    spaced.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).map(str::to_owned).collect()
}

impl Direction {
    /// What a metric's name says. Its last known word decides, so `error_detection_f1` is maximised. What follows `at`
    /// only tells when it was measured, and scikit-learn's `neg_` turns the direction round.
    pub(crate) fn of_name(name: &str) -> Option<Self> {
        let mut words = words(name);
        words.truncate(words.iter().position(|word| word == "at").unwrap_or(words.len()));
        let of_word = |word: &String| {
            let is_in = |list: &str| list.split(' ').any(|known| known == word.trim_end_matches(char::is_numeric));
            let is_max = is_in(MAXIMISED) || word == "r2";
            is_in(MINIMISED).then_some(Self::Min).or(is_max.then_some(Self::Max))
        };
        let negated = words.iter().any(|word| word == "neg" || word == "negative");
        Some(match words.iter().rev().find_map(of_word)? {
            Self::Min if negated => Self::Max,
            // The F1 of a class called "negative" is still maximised.
            Self::Max if negated && words.iter().any(|word| word == "likelihood") => Self::Min,
            direction => direction,
        })
    }

    /// What a score is multiplied by, so that higher is better.
    pub(crate) fn sign(self) -> f64 {
        if self == Self::Min { -1.0 } else { 1.0 }
    }
}

/// One of a trial's two scores. A maximised test score is in points, and a minimised one is in its own units.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Measure {
    pub name: Option<String>,
    pub direction: Direction,
}

impl Measure {
    /// Whether the two can be averaged or subtracted.
    pub fn has_units_of(&self, other: &Self) -> bool {
        self.direction == other.direction && (self.direction == Direction::Max || self.name == other.name)
    }
}

/// How the trials of one dataset were scored.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Objective {
    /// `None` if the trials have only test scores. Nothing is then chosen, and every seed counts.
    pub validation: Option<Measure>,
    pub test: Measure,
    /// Takes the place of the study's margin, which is in points, for a test score in its own units.
    pub margin: Option<f64>,
}

impl Objective {
    /// That of every trial that augstudy runs: both scores are points, and higher is better.
    pub const POINTS: &'static Self = &Self {
        validation: Some(Measure { name: None, direction: Direction::Max }),
        test: Measure { name: None, direction: Direction::Max },
        margin: None,
    };

    /// What a validation score is multiplied by, so that higher is better.
    pub fn validation_sign(&self) -> f64 {
        self.validation.as_ref().map_or(1.0, |measure| measure.direction.sign())
    }
}

/// The one-sided p-value for "as one score rises, the other falls", from Spearman's correlation within `groups`.
/// It is near 1 where they rise together, and `None` where there are too few pairs.
pub fn p_opposed(groups: &[Vec<(f64, f64)>]) -> Option<f64> {
    let centred = |part: fn(&(f64, f64)) -> f64| -> Vec<f64> {
        let of_group = |group: &Vec<(f64, f64)>| {
            let middle = (group.len() + 1) as f64 / 2.0;
            ranks(&group.iter().map(part).collect::<Vec<_>>()).into_iter().map(move |rank| rank - middle)
        };
        groups.iter().flat_map(of_group).collect()
    };
    let (first, second) = (centred(|pair| pair.0), centred(|pair| pair.1));
    let freedom = first.len().checked_sub(groups.len() + 1).filter(|&freedom| freedom > 0)? as f64;
    let correlation = pearson(&first, &second);
    Some(t_above(-correlation * (freedom / (1.0 - correlation * correlation).max(1e-12)).sqrt(), freedom))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_metrics_name_gives_its_direction() {
        let lower = "val_loss dev_WER test/MeanSquaredError eval_perplexity top1_error f1_loss negative_log_likelihood";
        let higher = "eval_f1 testAccuracy neg_mean_squared_error error_detection_f1 rouge2 r2 acc_at_best_loss \
            f1_negative exact_match";
        for (names, direction) in
            [(lower, Some(Direction::Min)), (higher, Some(Direction::Max)), ("value test_score glossary", None)]
        {
            names.split(' ').for_each(|name| assert_eq!(Direction::of_name(name), direction, "{name}"));
        }
    }

    #[test]
    fn one_group_gives_the_p_value_of_scipys_spearmanr() {
        // spearmanr([1, 2, 3, 4, 5, 6], [9, 7, 8, 3, 1, 2], alternative="less")
        let pairs = (1..=6).map(f64::from).zip([9.0, 7.0, 8.0, 3.0, 1.0, 2.0]).collect();
        assert!((p_opposed(&[pairs]).unwrap() - 0.009_422_74).abs() < 1e-7);
        assert_eq!(p_opposed(&[vec![(1.0, 2.0), (2.0, 1.0)]]), None);
    }
}
