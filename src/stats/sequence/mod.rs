//! An interval for an arm's gain over paired rounds, which holds at the round where the arm is decided or the run is stopped.
//!
//! It reaches `sqrt(t² s² / n + z² v)` to each side. The first term is a sequential boundary for the mean of `n` rounds with
//! deviation `s`, and shrinks as rounds are added. The second is for the choice of test examples, and does not.
//! Rounds that stop without regard to the gain end with Student's `t` in place of the sequence's, and so with a narrower
//! interval. `docs/statistics.md` has the equations, their sources and the simulated error rates.

#[cfg(test)]
mod simulation;
#[cfg(test)]
mod tests;

use statrs::distribution::{ContinuousCDF, Normal};

use super::decision::Decision;
use super::influence::BINS;
use super::t_quantile;

/// There is no interval sooner. A few skewed or heavy-tailed rounds can look far steadier than they are.
pub const MIN_ROUNDS: usize = 20;
/// The chance that any arm's last interval misses its gain.
const ALPHA: f64 = 0.05;
/// `c²`, the precision of the normal prior on the gain over `s`. The boundary is lowest near `8 c²` rounds.
const PRIOR_PRECISION: f64 = 6.0;
/// The boundary is taken at this multiple of the level, up to one. It guards both sides for ever, but rounds end at their
/// decision, and for any true gain only one of the two decisions comes with a miss.
const ONE_SIDE: f64 = 2.45;
/// Skewed rounds reach a decision wrongly just when they look far less skewed than they are. So while they are judged after
/// every round, their skewness counts this many times, but gains at most the second number of its standard errors.
const HIDDEN_SKEW: (f64, f64) = (4.0, 10.0);
/// In cross-validation each row trains the models that test the others, so the rows' errors are correlated. If rows
/// act on each other in pairs, that at most doubles the variance.
const SHARED_ROWS: f64 = 2.0;
/// Rounds reach a width soonest when their deviation happens to look small, so Student's `t` is then taken at this share of
/// the level.
const EARLY_WIDTH: f64 = 0.7;
/// No forecast goes beyond this many rounds.
const MOST_ROUNDS: usize = 100_000;

/// What is fixed before the first round.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Rules {
    /// The smallest gain worth having.
    pub margin: f64,
    /// How many arms are set against the baseline, dropped ones included. They share the chance of an error.
    pub arms: usize,
    /// For repeated cross-validation: rounds 1 to `folds` test each row once, and so does each further such block.
    pub folds: Option<usize>,
    pub goal: Goal,
}

/// When the rounds are to end.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Goal {
    /// As soon as the arm is decided. Its gain is then biased away from the boundary that it has crossed.
    Decision,
    Rounds(usize),
    /// Once the interval reaches at most so far to each side, or cannot, or after the `most` rounds.
    Width {
        half_width: f64,
        most: usize,
    },
}

/// One trial of a round.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct RoundScore {
    /// Higher is better.
    pub score: f64,
    /// From [`super::influence::by_bin`]. It is empty if the trial's predictions are not known.
    pub influence: Vec<f64>,
}

/// Running sums of an arm's differences from its reference.
#[derive(Debug, Clone, Default, PartialEq)]
struct Differences {
    mean: f64,
    /// Of the distances from the mean, updated as in Welford's method.
    squares: f64,
    cubes: f64,
    /// The sum over rounds for each bin of examples, and the sum of all the squares that went into them.
    bins: Vec<f64>,
    bin_squares: f64,
    lacks_predictions: bool,
}

impl Differences {
    fn add(&mut self, round: usize, arm: &RoundScore, reference: &RoundScore) {
        let (distance, n) = (arm.score - reference.score - self.mean, round as f64);
        let square = distance * distance * (n - 1.0) / n;
        self.cubes += distance / n * (square * (n - 2.0) - 3.0 * self.squares);
        self.squares += square;
        self.mean += distance / n;
        self.lacks_predictions |= arm.influence.is_empty() || reference.influence.is_empty();
        self.bins.resize(self.bins.len().max(arm.influence.len()), 0.0);
        for (sum, (ours, theirs)) in self.bins.iter_mut().zip(arm.influence.iter().zip(&reference.influence)) {
            *sum += ours - theirs;
            self.bin_squares += (ours - theirs).powi(2);
        }
    }

    fn gain(&self, rounds: usize, folds: Option<usize>) -> Gain {
        let round_variance = self.squares / (rounds.max(2) - 1) as f64;
        // What an example does in two different rounds has no seed noise in common, so the mean of such products
        // is free of it. Two folds of one block share no example, and are not counted as a pair.
        let block = folds.unwrap_or(1).max(1);
        let pairs = rounds.pow(2) - rounds / block * block.pow(2) - (rounds % block).pow(2);
        let products = self.bins.iter().map(|sum| sum * sum).sum::<f64>() - self.bin_squares;
        let of_examples = (pairs > 0 && !self.lacks_predictions).then(|| (products / pairs as f64).max(0.0));
        let example_variance = match (of_examples, folds) {
            (Some(variance), Some(_)) => Some(SHARED_ROWS * variance),
            // Nadeau and Bengio's (2003) allowance, which takes all the variance of the rounds to come from the rows.
            (None, Some(folds)) => Some(round_variance / (folds.max(2) - 1) as f64),
            (variance, None) => variance,
        };
        let n = rounds as f64;
        let skewness = if rounds > 2 && round_variance > 1e-18 {
            n / ((n - 1.0) * (n - 2.0)) * self.cubes / round_variance.powf(1.5)
        } else {
            0.0
        };
        Gain { mean: self.mean, round_variance, skewness, example_variance }
    }
}

/// An arm's mean gain over its reference.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Gain {
    pub mean: f64,
    /// `s²`, the variance of one round.
    pub round_variance: f64,
    /// `g`, the rounds' skewness.
    pub skewness: f64,
    /// `v`, the variance that rounds cannot shrink. It is `None` for a fixed test set without predictions.
    pub example_variance: Option<f64>,
}

impl Gain {
    /// `t s / sqrt(n)`, below the mean and above it, for rounds that come to this `end`.
    ///
    /// Skewed rounds have too low a deviation just when their long tail has yet to show, so `t` gains the Cornish-Fisher term
    /// `h (2 t² + 1) / (6 sqrt(n))`. `h` is the skewness towards that end, with an allowance for what has not shown.
    fn reach_of_rounds(&self, rounds: usize, alpha: f64, end: Goal) -> [f64; 2] {
        let (t, root) = (end.multiple(rounds, alpha), (rounds as f64).sqrt());
        let error = (6.0 / rounds as f64).sqrt();
        [-self.skewness, self.skewness].map(|seen| {
            let skewness = match end {
                Goal::Decision => (HIDDEN_SKEW.0 * seen).min(seen + HIDDEN_SKEW.1 * error),
                _ => seen + error,
            };
            (t + skewness.max(0.0) * (2.0 * t * t + 1.0) / (6.0 * root)) * self.round_variance.sqrt() / root
        })
    }

    /// `z sqrt(v)`.
    fn reach_of_examples(&self, alpha: f64) -> f64 {
        self.example_variance.map_or(0.0, |variance| -Normal::standard().inverse_cdf(alpha / 2.0) * variance.sqrt())
    }
}

/// The multiple of the standard error at which the Gaussian-mixture t martingale (Wang and Ramdas 2023) reaches
/// `1 / alpha`. With few rounds it cannot, and the boundary is infinite.
///
/// `t² = (n - 1) r / (1 - r)`, where `r = (1 + c² / n) (1 - (alpha² c² / (n + c²))^(1 / n))`.
fn boundary(rounds: usize, alpha: f64) -> f64 {
    let n = rounds as f64;
    let r =
        -(1.0 + PRIOR_PRECISION / n) * ((alpha * alpha * PRIOR_PRECISION / (n + PRIOR_PRECISION)).ln() / n).exp_m1();
    if rounds > 1 && r < 1.0 { ((n - 1.0) * r.max(0.0) / (1.0 - r)).sqrt() } else { f64::INFINITY }
}

impl Goal {
    /// The multiple of the standard error for rounds that end at this goal.
    fn multiple(self, rounds: usize, alpha: f64) -> f64 {
        let student = |level: f64| t_quantile(1.0 - level / 2.0, (rounds - 1) as f64);
        match self {
            Self::Decision => boundary(rounds, (ONE_SIDE * alpha).min(1.0)),
            Self::Rounds(_) => student(alpha),
            Self::Width { .. } => student(EARLY_WIDTH * alpha),
        }
    }
}

/// Half the width of a 95% interval for the mean score of some trials. It covers the choice of test examples if the
/// trials' predictions are known. One trial gives none.
pub fn half_width(trials: &[RoundScore], folds: Option<usize>) -> Option<f64> {
    let (mut sums, zero) = (Differences::default(), RoundScore { score: 0.0, influence: vec![0.0; BINS] });
    trials.iter().zip(1..).for_each(|(trial, count)| sums.add(count, trial, &zero));
    let count = Some(trials.len()).filter(|&count| count > 1)?;
    let gain = sums.gain(count, folds);
    let of_trials = t_quantile(0.975, (count - 1) as f64) * (gain.round_variance / count as f64).sqrt();
    Some(of_trials.hypot(gain.reach_of_examples(ALPHA)))
}

/// The highest rate of some event, such as a failed run, at which so many `rounds` could still have been free of it
/// one time in twenty.
pub fn unseen_rate(rounds: usize) -> f64 {
    1.0 - ALPHA.powf((rounds as f64).recip())
}

/// One arm's rounds so far. Everything that it says depends only on those rounds, in their order.
#[derive(Debug, Clone, PartialEq)]
pub struct Sequence {
    rules: Rules,
    rounds: usize,
    differences: Differences,
    /// Of the clean scores, if the others are of noisy texts.
    clean: Option<Differences>,
}

impl Sequence {
    pub fn new(rules: Rules) -> Self {
        Self { rules, rounds: 0, differences: Differences::default(), clean: None }
    }

    /// Adds a round.
    pub fn push(&mut self, arm: &RoundScore, reference: &RoundScore) {
        self.rounds += 1;
        self.differences.add(self.rounds, arm, reference);
    }

    /// Adds the clean scores of the round that was last pushed.
    pub fn push_clean(&mut self, [arm, reference]: [f64; 2]) {
        let [arm, reference] = [arm, reference].map(|score| RoundScore { score, influence: Vec::new() });
        self.clean.get_or_insert_default().add(self.rounds, &arm, &reference);
    }

    pub fn standing(&self) -> Standing {
        let (rules, rounds) = (self.rules, self.rounds);
        Standing {
            rules,
            rounds,
            gain: self.differences.gain(rounds, rules.folds),
            clean: self.clean.as_ref().map(|own| own.gain(rounds, None)),
        }
    }
}

/// What an arm's rounds show.
#[derive(Debug, Clone, PartialEq)]
pub struct Standing {
    pub rules: Rules,
    pub rounds: usize,
    pub gain: Gain,
    /// If `gain` is on noisy texts, the gain on clean ones. An arm is used only if that is above minus the margin.
    pub clean: Option<Gain>,
}

impl Standing {
    /// The 95% interval. Unless the rounds are fixed, it is widened for the number of arms (Bonferroni). There is none before
    /// [`MIN_ROUNDS`].
    pub fn interval(&self) -> Option<[f64; 2]> {
        self.interval_at(self.rounds, self.alpha())
    }

    pub fn decision(&self) -> Decision {
        self.decision_at(self.rounds)
    }

    /// Whether the arm needs no further round: it has reached its goal, or rounds cannot decide it.
    pub fn is_final(&self) -> bool {
        match self.rules.goal {
            Goal::Decision => self.decision() != Decision::Undecided || self.is_out_of_reach(),
            _ => self.is_fixed_sample(),
        }
    }

    /// Whether its rounds have reached a goal that does not depend on the gain.
    pub fn is_fixed_sample(&self) -> bool {
        self.rounds_to_goal() == Some(0)
    }

    /// About how many more rounds such a goal takes. A width is out of reach if the test examples alone give a wider
    /// interval. The rounds then go on only until their own part is half of the examples'.
    pub fn rounds_to_goal(&self) -> Option<usize> {
        let needed = match self.rules.goal {
            Goal::Decision => return None,
            Goal::Rounds(count) => count,
            Goal::Width { most, .. } if self.rounds < MIN_ROUNDS => MIN_ROUNDS.min(most),
            Goal::Width { half_width, most } => {
                let [below, above] = self.gain.reach_of_rounds(self.rounds, ALPHA, self.rules.goal);
                let examples = self.gain.reach_of_examples(ALPHA);
                let allowed =
                    if examples < half_width { half_width.powi(2) - examples.powi(2) } else { examples.powi(2) / 4.0 };
                ((self.rounds as f64 * below.max(above).powi(2) / allowed).ceil() as usize).min(most)
            }
        };
        Some(needed.saturating_sub(self.rounds))
    }

    /// Whether the test examples are too few for more rounds to settle it.
    ///
    /// That is so if endless rounds would leave it undecided even with the gain a standard error higher or lower. It
    /// is also so once the examples make most of the interval, if ten times the rounds would leave it undecided.
    pub fn is_out_of_reach(&self) -> bool {
        let (gain, examples_matter) = (self.gain, self.gain.example_variance > Some(0.0));
        if self.rounds < MIN_ROUNDS || !examples_matter || self.decision() != Decision::Undecided {
            return false;
        }
        let stays_open = |errors: f64| {
            let mean = gain.mean + errors * (gain.round_variance / self.rounds as f64).sqrt();
            Self { gain: Gain { mean, round_variance: 0.0, ..gain }, clean: None, ..*self }.decision()
                == Decision::Undecided
        };
        let [below, above] = gain.reach_of_rounds(self.rounds, self.alpha(), self.end());
        let has_stalled = gain.reach_of_examples(self.alpha()) >= below.min(above);
        stays_open(-1.0) && stays_open(1.0) || has_stalled && self.decision_at(10 * self.rounds) == Decision::Undecided
    }

    /// About how many more rounds would decide it, if the gain and its spread stayed as they are. It is `None` if no
    /// number would, or if there are too few rounds to tell.
    pub fn rounds_to_settle(&self) -> Option<usize> {
        let is_open = |rounds: usize| self.decision_at(rounds) == Decision::Undecided;
        if self.rounds < MIN_ROUNDS || is_open(MOST_ROUNDS.max(self.rounds)) {
            return None;
        }
        let (mut fewest, mut enough) = (self.rounds, MOST_ROUNDS.max(self.rounds));
        while fewest < enough {
            let middle = fewest.midpoint(enough);
            (fewest, enough) = if is_open(middle) { (middle + 1, enough) } else { (fewest, middle) };
        }
        Some(enough - self.rounds)
    }

    /// The smallest level at which the interval excludes zero, with no allowance for other arms. Like the interval, it
    /// allows for the stop at a decision.
    pub fn p_value(&self) -> Option<f64> {
        self.interval()?;
        let excludes_zero =
            |log: f64| self.interval_at(self.rounds, log.exp()).is_some_and(|[low, high]| low > 0.0 || high < 0.0);
        let (mut low, mut high) = (1e-15_f64.ln(), 0.0_f64);
        for _ in 0..40 {
            let middle = low.midpoint(high);
            (low, high) = if excludes_zero(middle) { (low, middle) } else { (middle, high) };
        }
        Some(high.exp())
    }

    fn alpha(&self) -> f64 {
        if self.is_fixed_sample() { ALPHA } else { ALPHA / self.rules.arms.max(1) as f64 }
    }

    /// Rounds that are short of their goal are judged as those that go on until a decision.
    fn end(&self) -> Goal {
        if self.is_fixed_sample() { self.rules.goal } else { Goal::Decision }
    }

    fn decision_at(&self, rounds: usize) -> Decision {
        match (Decision::of(self.interval_at(rounds, self.alpha()), self.rules.margin), self.spares_clean_at(rounds)) {
            (_, Some(false)) => Decision::Skip,
            (Decision::Use, None) => Decision::Undecided,
            (decision, _) => decision,
        }
    }

    /// Whether the clean score of these test examples loses less than the margin, if the rounds can tell. An arm must pass this
    /// as well as its own interval, so the level needs no allowance for other arms.
    ///
    /// To show it can take thousands of rounds. So it is enough that the mean loses less than the margin, if the most that the
    /// arm may lose on clean texts is below the least that it gains on noisy ones.
    fn spares_clean_at(&self, rounds: usize) -> Option<bool> {
        let Some(clean) = self.clean else { return Some(true) };
        let [below, above] = (rounds >= MIN_ROUNDS).then(|| clean.reach_of_rounds(rounds, ALPHA, self.end()))?;
        let room = clean.mean + self.rules.margin;
        let least_gain = self.interval_at(rounds, self.alpha()).map_or(0.0, |[low, _]| low);
        let is_outweighed = room > 0.0 && below - clean.mean < least_gain;
        (room > below || room < -above || is_outweighed).then_some(room > 0.0)
    }

    /// Whether the clean score is shown to lose more than the margin.
    pub fn harms_clean(&self) -> bool {
        self.spares_clean_at(self.rounds) == Some(false)
    }

    /// The interval that this gain would have after `rounds`.
    fn interval_at(&self, rounds: usize, alpha: f64) -> Option<[f64; 2]> {
        let of_rounds = (rounds >= MIN_ROUNDS).then(|| self.gain.reach_of_rounds(rounds, alpha, self.end()))?;
        let [below, above] = of_rounds.map(|reach| reach.hypot(self.gain.reach_of_examples(alpha)));
        (below + above).is_finite().then_some([self.gain.mean - below, self.gain.mean + above])
    }
}
