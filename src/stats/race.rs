//! Chooses among models by their predictions on held-out folds, and says how much that choice flatters the winner.

use super::mean;
use super::metrics::Metric;
use super::random::Stream;

const RESAMPLES: usize = 200;

/// One model at one setting.
pub struct Runner {
    /// Its predictions for each of the first few folds.
    pub folds: Vec<Vec<f64>>,
    /// The points that it gives away for being dear to train.
    pub handicap: f64,
}

pub struct Field<'a> {
    pub metric: Metric,
    /// The gold labels of each fold.
    pub gold: &'a [Vec<f64>],
    /// From the cheapest to the dearest.
    pub runners: &'a [Runner],
}

/// For each fold, the places of the examples that count. A place may come several times.
type Places = Vec<Vec<usize>>;

impl Field<'_> {
    fn every_place(&self) -> Places {
        self.gold.iter().map(|fold| (0..fold.len()).collect()).collect()
    }

    /// A runner's score on each of its folds.
    fn scores(&self, runner: usize, places: &Places) -> Vec<f64> {
        let score = |((predicted, gold), places): ((&Vec<f64>, &Vec<f64>), &Vec<usize>)| {
            let (gold, predicted): (Vec<f64>, Vec<f64>) = places.iter().map(|&at| (gold[at], predicted[at])).unzip();
            if places.is_empty() { 0.0 } else { self.metric.score(&gold, &predicted) }
        };
        self.runners[runner].folds.iter().zip(self.gold).zip(places).map(score).collect()
    }

    /// A runner's mean score, and that less `other`'s on the folds that both have.
    pub fn standing(&self, runner: usize, other: usize) -> (f64, f64) {
        let [own, theirs] = [runner, other].map(|one| self.scores(one, &self.every_place()));
        (mean(&own), lead(&own, &theirs))
    }

    /// Each runner in turn takes the lead if it is ahead, after the handicaps, on the folds that it shares with the leader.
    fn winner_on(&self, places: &Places) -> usize {
        let scored = (0..self.runners.len()).map(|runner| (runner, self.scores(runner, places)));
        let better = |leader: (usize, Vec<f64>), next: (usize, Vec<f64>)| {
            let needed = self.runners[next.0].handicap - self.runners[leader.0].handicap;
            if lead(&next.1, &leader.1) > needed { next } else { leader }
        };
        scored.reduce(better).map_or(0, |(winner, _)| winner)
    }

    pub fn winner(&self) -> usize {
        self.winner_on(&self.every_place())
    }

    /// The bootstrap's correction of Tsamardinos et al. (2018). The race is run again on resampled examples, and each of
    /// those winners is set against the real one on the examples that its resample left out.
    pub fn optimism(&self, stream: Stream) -> f64 {
        let (winner, mut rng) = (self.winner(), stream.rng());
        let resample = |_| {
            let drawn: Places =
                self.gold.iter().map(|fold| fold.iter().map(|_| rng.below(fold.len())).collect()).collect();
            let left_out = |drawn: &Vec<usize>| {
                let mut is_drawn = vec![false; drawn.len()];
                drawn.iter().for_each(|&place| is_drawn[place] = true);
                (0..drawn.len()).filter(|&place| !is_drawn[place]).collect()
            };
            let left_out: Places = drawn.iter().map(left_out).collect();
            lead(&self.scores(winner, &left_out), &self.scores(self.winner_on(&drawn), &left_out))
        };
        mean(&Vec::from_iter((0..RESAMPLES).map(resample))).max(0.0)
    }
}

fn lead(ours: &[f64], theirs: &[f64]) -> f64 {
    mean(&Vec::from_iter(ours.iter().zip(theirs).map(|(ours, theirs)| ours - theirs)))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The winner's score and its optimism, as means over races between models that are right with these chances.
    fn races(chances: &[f64]) -> (f64, f64) {
        let outcomes = Vec::from_iter((0..60).map(|seed| {
            let (mut rng, gold) = (Stream::new(seed).rng(), vec![vec![1.0; 40]; 5]);
            let mut runner = |chance: &f64| {
                let folds = gold.iter().map(|fold| fold.iter().map(|_| f64::from(rng.unit() < *chance)).collect());
                Runner { folds: folds.collect(), handicap: 0.0 }
            };
            let runners = Vec::from_iter(chances.iter().map(&mut runner));
            let field = Field { metric: Metric::Accuracy, gold: &gold, runners: &runners };
            (field.standing(field.winner(), 0).0, field.optimism(Stream::new(seed).child("resamples")))
        }));
        let (scores, optimisms): (Vec<f64>, Vec<f64>) = outcomes.into_iter().unzip();
        (mean(&scores), mean(&optimisms))
    }

    #[test]
    fn the_correction_takes_back_what_luck_gave_the_winner_and_no_more() {
        let (score, optimism) = races(&[0.7; 8]);
        assert!(score > 73.5 && (score - optimism - 70.0).abs() < 1.0, "{score} {optimism}");
        assert!(races(&[0.5, 0.9, 0.6]).1 < 0.01);
    }

    #[test]
    fn a_dear_model_must_lead_by_its_handicap_on_the_folds_that_it_ran() {
        let gold = vec![vec![1.0; 4]; 2];
        let cheap = || Runner { folds: vec![vec![1.0, 1.0, 0.0, 0.0], vec![1.0; 4]], handicap: 0.0 };
        let winner = |handicap: f64| {
            let runners = [cheap(), Runner { folds: vec![vec![1.0, 1.0, 1.0, 0.0]], handicap }];
            Field { metric: Metric::Accuracy, gold: &gold, runners: &runners }.winner()
        };
        assert_eq!([winner(1.0), winner(30.0)], [1, 0]);
    }
}
