//! Runs that fail outright, and the variance that they give to SELECTBEST.
//!
//! They cost nothing until so many seeds fail that one must be kept, and then they cost a great deal. A bootstrap over
//! twenty seeds cannot tell how near that is, so the rate is judged from the runs of the whole search.

use statrs::distribution::{Binomial, Discrete, DiscreteCDF};

use super::run::{Run, Scores};
use crate::stats::{mean, variance};

/// A run has failed if it is below its config's best by this many points, and by as many deviations of the seeds.
const OUTLIER_GAP: f64 = 8.0;
/// The variance is convex in the failure rate, so a noisy rate overstates it. This factor, chosen by simulation, corrects
/// for that.
const DEFLATION: f64 = 0.85;

pub struct Failures {
    gap: f64,
    /// The chance that a run of a good config fails, and the test points that it then loses.
    rate: f64,
    loss: f64,
}

fn best(seeds: &[Scores]) -> f64 {
    seeds.iter().map(|scores| scores.validation).fold(f64::MIN, f64::max)
}

/// One config's successful runs, and its failed ones.
fn split(seeds: &[Scores], gap: f64) -> (Vec<Scores>, Vec<Scores>) {
    let least = best(seeds) - gap;
    seeds.iter().partition(|scores| scores.validation >= least)
}

impl Failures {
    pub fn of(run: &Run) -> Self {
        let upper: Vec<f64> =
            run.finals[..run.finals.len().div_ceil(3)].iter().map(|scores| scores.validation).collect();
        // The best third of a normal sample has 0.53 of its deviation.
        let gap =
            variance(&upper).map_or(f64::INFINITY, |variance| OUTLIER_GAP.max(OUTLIER_GAP * variance.sqrt() / 0.53));
        let (winner, least) = (run.winner(), best(&run.finals) - gap);
        let losers = run.search.iter().enumerate().filter(|(place, _)| Some(*place) != winner);
        let good = losers.map(|(_, (_, seeds))| seeds).filter(|seeds| best(seeds) >= least);
        let (mut runs, mut losses) = (0, Vec::new());
        for seeds in good.chain([&run.finals]) {
            let (successful, failed) = split(seeds, gap);
            let level = mean(&successful.iter().map(|scores| scores.test).collect::<Vec<_>>());
            losses.extend(failed.iter().map(|scores| level - scores.test));
            // A good config whose runs all failed is missed, which biases the rate down. Leaving out each run that is
            // its config's only success corrects for that (Li and Mantel 1968).
            runs += seeds.len() - usize::from(successful.len() == 1);
        }
        if losses.is_empty() {
            return Self { gap, rate: 0.0, loss: 0.0 };
        }
        Self { gap, rate: losses.len() as f64 / runs as f64, loss: mean(&losses) }
    }

    /// Those of one config's `seeds` that did not fail.
    pub fn successful(&self, seeds: &[Scores]) -> Vec<Scores> {
        split(seeds, self.gap).0
    }

    /// The share of the search's configs that can be expected to have no failed run.
    pub fn survival(&self, run: &Run) -> f64 {
        mean(&run.search.iter().map(|(_, seeds)| (1.0 - self.rate).powi(seeds.len() as i32)).collect::<Vec<_>>())
    }

    /// How many of the configs with these `scores`, best first, may be so low only because all their runs failed.
    pub fn wholly_failed(&self, run: &Run, scores: &[f64]) -> usize {
        let expected: f64 = run.search.iter().map(|(_, seeds)| self.rate.powi(seeds.len() as i32)).sum();
        let as_low = scores.iter().filter(|&&score| score < scores[0] - 0.75 * self.loss.max(self.gap));
        as_low.count().min((2.0 * expected).ceil() as usize)
    }

    /// The variance of the points that SELECTBEST loses by keeping failed runs: `Var(kept failures) (loss / keep)²`.
    pub fn variance(&self, run: &Run) -> f64 {
        if self.rate == 0.0 {
            return 0.0;
        }
        let (seeds, successful) = (run.finals.len(), self.successful(&run.finals).len());
        // Configs need not fail alike, so the rate stays within a standard error of the winner's own (Wilson 1927).
        let (count, failed) = (seeds as f64, (seeds - successful) as f64);
        let reach = (failed * (count - failed) / count + 0.25).sqrt();
        let rate = self.rate.clamp((failed + 0.5 - reach) / (count + 1.0), (failed + 0.5 + reach) / (count + 1.0));

        let searched = run.winner().map_or(0, |winner| run.search[winner].1.len().min(seeds));
        let rivals = run.search.iter().filter(|(_, others)| others.len() >= searched).count();
        let [expected, variance] = kept_failures(rate, [rivals, searched, seeds, run.keep]);
        // The variance is at least so large that the number kept lies within two deviations of its mean.
        let surprise = (run.keep.saturating_sub(successful) as f64 - expected) / 2.0;
        (DEFLATION * variance).max(surprise * surprise) * (self.loss / run.keep as f64).powi(2)
    }
}

/// The mean and variance of how many failed runs are kept. The winner is the config with the fewest in the search.
fn kept_failures(rate: f64, [configs, searched, seeds, keep]: [usize; 4]) -> [f64; 2] {
    let successful = |runs: usize| Binomial::new((1.0 - rate).clamp(0.0, 1.0), runs as u64).expect("that is a chance");
    let (first, further) = (successful(searched), successful(seeds - searched));
    let further: Vec<f64> = (0..keep).map(|count| further.pmf(count as u64)).collect();
    let (mut sum, mut squares, mut fewer) = (0.0, 0.0, 0.0);
    for in_search in 0..keep.min(searched + 1) {
        let at_most = first.cdf(in_search as u64).powi(configs.max(1) as i32);
        for (later, chance) in further[..keep - in_search].iter().enumerate() {
            let (kept, chance) = ((keep - in_search - later) as f64, (at_most - fewer) * chance);
            (sum, squares) = (sum + chance * kept, squares + chance * kept * kept);
        }
        fewer = at_most;
    }
    [sum, squares - sum * sum]
}

#[cfg(test)]
mod tests {
    use super::super::super::{assert_close, numbers, reference};
    use super::*;

    #[test]
    fn the_kept_failures_are_those_of_every_outcome_weighted_by_scipy() {
        for case in reference("kept_failures") {
            let budget: Vec<usize> = numbers(&case["budget"]).iter().map(|&count| count as usize).collect();
            let [mean, variance] = kept_failures(case["rate"].as_f64().unwrap(), budget.try_into().unwrap());
            assert_close(mean, case["mean"].as_f64().unwrap());
            assert_close(variance, case["variance"].as_f64().unwrap());
        }
    }
}
