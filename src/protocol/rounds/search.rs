//! The search before the rounds: one recipe for all arms, the length of training, and then each arm's own settings.
//!
//! It is a pure function of the validation scores and the training losses so far. Every recipe is tried on the same
//! samples, which cover all the folds, and the arms take turns on those. A recipe's score is so a mean over both.

use std::collections::BTreeSet;

use crate::options::Phase;
use crate::protocol::algorithm1::{Validation, Waiting, best_first};
use crate::protocol::planner::{Job, finished};
use crate::results::Trial;
use crate::stats::random::Stream;
use crate::stats::{Estimate, mean};
use crate::study::{
    Arm, Candidate, Cell, Chosen, Config, Design, MOST_DRAWS, ModelSetup, Protocol, Search, Slot, Split, Strategy,
    TrialKey, Tuning,
};

/// The search trains on the samples from this number on, which no round reaches.
pub const FIRST_SAMPLE: u32 = 1_000_000;
/// Twice the steps pay if they gain more than so many points of validation score.
const PAYS: f64 = 0.5;
/// A written length is too short if twice as much gains more than so many points, and more than its standard error.
const UNDERTRAINED: f64 = 1.0;
/// A model whose last loss is above this share of its first epoch's has more to learn. Longer training then also pays
/// if validation scores are too noisy to rule that out.
const UNFITTED: f64 = 0.1;
/// Above this share it may be on a plateau, so the search ends only after [`PATIENCE`] doublings that do not pay.
const STUCK: f64 = 0.25;
const PATIENCE: u32 = 3;
/// The longest training has 2 to this power times the steps of the shortest.
const MOST_DOUBLINGS: u32 = 7;
/// For an estimate of the time left: about how many trials a search takes for each sample, besides its first.
const USUAL_TRIALS: usize = 5;
/// And about how many times the fewest steps it ends with.
const USUAL_GROWTH: f64 = 3.0;

pub struct Tuner {
    /// The baseline is the first.
    pub arms: Vec<Contender>,
    protocol: Protocol,
    /// `None` if each arm has a search of its own, as in results of format 2.
    tuning: Option<Tuning>,
    folds: u32,
    /// Whether the study says how long to train. A trainer of the user's own may have no such setting.
    has_length: bool,
}

pub struct Contender {
    pub cell: Cell,
    /// Whether its training settings are the study's, and not partly its own.
    is_plain: bool,
    /// The draws of its own settings that differ.
    draws: Vec<u32>,
}

/// How far a search has got.
#[derive(Default)]
pub struct Outcome {
    /// The config of each arm whose search has ended.
    pub configs: Vec<Option<u32>>,
    pub recipe: Option<Chosen>,
    /// The recipes, at each of their lengths, that have been tried on all the samples.
    pub tried: Vec<Tried>,
    /// The finished trials that it has used, those that are due, and about how many will follow.
    pub used: BTreeSet<TrialKey>,
    pub due: Vec<Job>,
    pub later: usize,
    /// While the length is being found, about how many times as long as the due trials the later ones will be.
    pub growth: Option<f64>,
}

#[derive(Clone)]
pub struct Tried {
    pub candidate: Candidate,
    /// Of one of its trials.
    pub config: Config,
    /// The validation score on each sample.
    pub scores: Vec<f64>,
    /// The last epoch's training loss as a share of the first's, in the median trial.
    loss_left: f64,
}

impl Tried {
    /// Its mean gain over `other`, and the standard error of that.
    fn gain_over(&self, other: &Self) -> (f64, f64) {
        let gains: Vec<f64> = self.scores.iter().zip(&other.scores).map(|(ours, theirs)| ours - theirs).collect();
        let Estimate { mean, deviation, .. } = Estimate::of(&gains);
        (mean, deviation.unwrap_or(0.0) / (gains.len() as f64).sqrt())
    }
}

/// The settings that an arm tunes alone: its dose, its method's, and any that its own table searches.
fn own_space(arm: &Arm, model: &Search) -> Search {
    let mut space = arm.space(model);
    space.0.retain(|name, _| !model.is_for_recipe(name) || arm.search.0.contains_key(name));
    space
}

fn own_settings(space: &Search, seed: u64, draw: u32) -> Config {
    space.draw(&Stream::new(seed).child("own settings"), draw)
}

/// The settings that a config's number stands for. Recipes are drawn from the model's space with `stream`, and `seed` is the study's.
pub fn config_of(arm: &Arm, setup: &ModelSetup, (stream, seed): (&Stream, u64), config: u32) -> Config {
    let model = &setup.search;
    let (candidate, own) = (Candidate::of(config), own_space(arm, model));
    let mut config = arm.space(model).draw(stream, candidate.recipe);
    if setup.training.is_some() && !model.has_length() && !own.has_length() {
        config.set("steps", crate::study::STEP_UNIT.into());
    }
    config.lengthen(2_f64.powi(candidate.doublings as i32));
    config.extend(own_settings(&own, seed, candidate.own).named());
    config
}

fn job(cell: &Cell, slot: Slot) -> Job {
    let key = TrialKey { cell: cell.clone(), repeat: 0, slot };
    let job = Job::new(key, Phase::Search, if slot.short { "short" } else { "tune" });
    Job { sample: FIRST_SAMPLE + slot.seed, splits: &[Split::Validation], is_paired: true, ..job }
}

impl Outcome {
    /// The trials of `jobs`, if all have finished. Those that have not become due.
    fn require<'a>(&mut self, trials: &'a [Trial], jobs: impl Iterator<Item = Job>) -> Option<Vec<&'a Trial>> {
        let mut find = |job: Job| {
            let trial = finished(trials, &job.key).filter(|trial| trial.usable_validation().is_some());
            match trial {
                Some(_) => _ = self.used.insert(job.key),
                None => self.due.push(job),
            }
            trial
        };
        jobs.map(&mut find).collect::<Vec<_>>().into_iter().collect()
    }

    /// The best of the budget's configs, by the paper's search. `job` gives the job for one of that search's slots.
    fn best_of(&mut self, trials: &[Trial], budget: Protocol, job: impl Fn(Slot) -> Job) -> Option<u32> {
        let mut scores = Validation::new();
        loop {
            match budget.best_config(&scores) {
                Ok(config) => return Some(config),
                Err(Waiting(slots)) => {
                    let Some(found) = self.require(trials, slots.iter().map(|&slot| job(slot))) else {
                        self.later += budget.search_trials().saturating_sub(scores.len() + slots.len());
                        return None;
                    };
                    scores.extend(slots.into_iter().zip(found.into_iter().filter_map(Trial::usable_validation)));
                }
            }
        }
    }
}

impl Tuner {
    pub fn new(design: &Design, cells: Vec<Cell>) -> Option<Self> {
        let (setup, protocol, baseline) = (design.setup.as_ref()?, design.protocol, cells[0].clone());
        let model = &setup.models.iter().find(|model| model.name == baseline.model)?.search;
        let tuning = design.tunings.iter().find(|tuning| tuning.baseline == baseline).cloned();
        let arm = |cell: &Cell| setup.arms.iter().find(|arm| arm.name == cell.augmentation);
        let recipes = |arm: &Arm| {
            let mut space = arm.space(model);
            space.0.retain(|name, _| model.is_for_recipe(name));
            (arm.seed, space)
        };
        let contender = |cell: Cell| {
            let (own, space) = (arm(&cell)?, own_space(arm(&cell)?, model));
            let is_plain = match tuning {
                Some(_) => own.search.0.keys().all(|name| !model.is_for_recipe(name)),
                None => recipes(own) == recipes(arm(&baseline)?),
            };
            let mut seen = BTreeSet::new();
            let is_new = |&draw: &u32| seen.insert(format!("{:?}", own_settings(&space, setup.seed, draw)));
            let draws = (0..MOST_DRAWS).filter(is_new).take(protocol.configs as usize).collect();
            Some(Contender { cell, is_plain, draws })
        };
        let arms = cells.into_iter().map(contender).collect::<Option<_>>()?;
        let folds = setup.datasets.iter().find(|dataset| dataset.name == baseline.dataset)?.folds.unwrap_or(1) as u32;
        Some(Self { arms, protocol, tuning, folds, has_length: model.has_length() })
    }

    pub fn searches_apart(&self) -> bool {
        self.tuning.is_none()
    }

    /// Whether a config of `arm` has the training settings that the baseline's config of that number has.
    pub fn shares_recipes(&self, arm: usize) -> bool {
        self.arms[0].is_plain && self.arms[arm].is_plain
    }

    /// The config at which the baseline trains to be set against `arm` at `config`.
    pub fn reference(&self, arm: usize, config: u32) -> u32 {
        match self.shares_recipes(arm) && !self.searches_apart() {
            true => Candidate::with_own(config, 0),
            false => config,
        }
    }

    /// `trials` are in the order of their keys.
    pub fn outcome(&self, trials: &[Trial]) -> Outcome {
        let mut outcome = Outcome::default();
        let Some(tuning) = &self.tuning else {
            let best = |arm: &Contender| outcome.best_of(trials, self.protocol, |slot| job(&arm.cell, slot));
            outcome.configs = self.arms.iter().map(best).collect();
            return outcome;
        };
        outcome.recipe = tuning.kept.or_else(|| match tuning.shortest {
            Some(shortest) => self.find_length(trials, shortest, &mut outcome),
            None => self.check_length(trials, &mut outcome),
        });
        let (recipe, samples) = (outcome.recipe, self.protocol.search_seeds.max(self.folds));
        let own = |arm: &Contender| {
            let draws = Some(arm.draws.len() as u32).filter(|&draws| draws > 1);
            let Some(recipe) = recipe else {
                outcome.later += draws.map_or(0, |draws| (draws * samples) as usize);
                return None;
            };
            let config = |nth: u32| Candidate::with_own(recipe.config, arm.draws[nth as usize]);
            let Some(configs) = draws else { return Some(recipe.config) };
            let budget = Protocol { configs, search_seeds: samples, search: Strategy::Random, ..self.protocol };
            outcome
                .best_of(trials, budget, |slot| job(&arm.cell, Slot { config: config(slot.config), ..slot }))
                .map(config)
        };
        outcome.configs = self.arms.iter().map(own).collect();
        outcome
    }

    /// For each sample that the recipes are tried on, the arm that trains on it. Each arm has as many as the others.
    fn turns(&self) -> Vec<&Cell> {
        let plain: Vec<&Contender> = self.arms.iter().filter(|arm| arm.is_plain).collect();
        let arms = if plain.is_empty() { self.arms.iter().collect() } else { plain };
        let each = self.protocol.search_seeds.max(self.folds.div_ceil(arms.len() as u32)) as usize;
        arms.iter().map(|arm| &arm.cell).cycle().take(each * arms.len()).collect()
    }

    /// Tries `recipes` with so many doublings. It is `None` until all their trials have finished.
    fn try_all(&self, trials: &[Trial], recipes: &[u32], doublings: u32, outcome: &mut Outcome) -> Option<Vec<Tried>> {
        let mut try_one = |&recipe: &u32| {
            let candidate = Candidate { doublings, own: 0, recipe };
            let jobs = (0..).zip(self.turns()).map(|(sample, cell)| job(cell, Slot::new(candidate.config(), sample)));
            let found = outcome.require(trials, jobs)?;
            let loss_left = |trial: &&Trial| Some(f64::from(trial.curve.last()? / trial.curve.first()?));
            let mut losses: Vec<f64> = found.iter().map(|trial| loss_left(trial).unwrap_or(1.0)).collect();
            losses.sort_by(f64::total_cmp);
            let scores = found.iter().filter_map(|trial| trial.validation).collect();
            let tried =
                Tried { candidate, config: found[0].config.clone(), scores, loss_left: losses[losses.len() / 2] };
            outcome.tried.push(tried.clone());
            Some(tried)
        };
        recipes.iter().map(&mut try_one).collect::<Vec<_>>().into_iter().collect()
    }

    /// Doubles the steps until that stops paying. Each doubling keeps the better half of the recipes, so the winner has
    /// always been tried at twice its length, unless it is the longest that the search allows.
    fn find_length(&self, trials: &[Trial], shortest: u32, outcome: &mut Outcome) -> Option<Chosen> {
        let (mut recipes, mut best) = (Vec::from_iter(0..self.protocol.configs), None::<Tried>);
        let mut shortfall = None;
        for rung in 0..=MOST_DOUBLINGS {
            let Some(tried) = self.try_all(trials, &recipes, shortest + rung, outcome) else {
                outcome.later += self.turns().len() * USUAL_TRIALS.saturating_sub(2 * rung as usize);
                outcome.growth = Some((USUAL_GROWTH / f64::from(1 << rung)).max(0.5));
                return None;
            };
            let ranked = best_first(tried.iter().map(|one| mean(&one.scores)).enumerate(), tried.len().div_ceil(2));
            recipes = ranked.iter().map(|&place| tried[place].candidate.recipe).collect();
            let leader = &tried[ranked[0]];
            let winner = best.get_or_insert_with(|| leader.clone());
            let ((gain, error), behind) =
                (leader.gain_over(winner), leader.candidate.doublings - winner.candidate.doublings);
            let doubt =
                if winner.loss_left > UNFITTED && leader.loss_left < winner.loss_left / 2.0 { error } else { 0.0 };
            shortfall = (gain > UNDERTRAINED).then_some(gain);
            if gain + doubt > PAYS {
                *winner = leader.clone();
            } else if behind >= if leader.loss_left > STUCK { PATIENCE } else { 1 } {
                break;
            }
        }
        best.map(|winner| Chosen { config: winner.candidate.config(), shortfall })
    }

    /// Chooses a recipe among those of the written lengths, and then tries it for twice as long.
    fn check_length(&self, trials: &[Trial], outcome: &mut Outcome) -> Option<Chosen> {
        let turns = self.turns();
        let budget = Protocol { search_seeds: turns.len() as u32, ..self.protocol };
        let Some(recipe) = outcome.best_of(trials, budget, |slot| job(turns[slot.seed as usize], slot)) else {
            outcome.later += turns.len();
            return None;
        };
        // Halving drops some recipes before they have been tried on every sample.
        let last = |recipe: u32| job(turns[turns.len() - 1], Slot::new(recipe, turns.len() as u32 - 1)).key;
        let compared: Vec<u32> = (0..budget.configs).filter(|&one| outcome.used.contains(&last(one))).collect();
        let tried = self.try_all(trials, &compared, 0, outcome)?;
        if !self.has_length {
            return Some(Chosen { config: recipe, shortfall: None });
        }
        let written = tried.iter().find(|one| one.candidate.recipe == recipe)?;
        let (gain, error) = self.try_all(trials, &[recipe], 1, outcome)?[0].gain_over(written);
        Some(Chosen { config: recipe, shortfall: (gain > UNDERTRAINED.max(error)).then_some(gain) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::results::Status;
    use crate::study::TrainSize;

    /// The doublings that a search of one recipe chooses, those that it tries, and its shortfall. `curve` has, for each
    /// number of doublings, the validation score and the share of the loss that is left. `noise` tells two samples apart.
    fn search(curve: &[(f64, f32)], noise: f64) -> (u32, usize, Option<f64>) {
        let cell = Cell { model: "m".into(), dataset: "d".into(), size: TrainSize::Full, augmentation: "none".into() };
        let tuner = Tuner {
            tuning: Some(Tuning { baseline: cell.clone(), shortest: Some(0), kept: None }),
            arms: vec![Contender { cell, is_plain: true, draws: vec![0] }],
            protocol: Protocol { configs: 1, ..Protocol::of_rounds() },
            folds: 1,
            has_length: false,
        };
        let mut trials: Vec<Trial> = Vec::new();
        loop {
            let outcome = tuner.outcome(&trials);
            if let Some(Chosen { config, shortfall }) = outcome.recipe {
                return (Candidate::of(config).doublings, outcome.tried.len(), shortfall);
            }
            trials.extend(outcome.due.into_iter().map(|Job { key, .. }| {
                let doublings = Candidate::of(key.slot.config).doublings;
                let ((score, loss), side) =
                    (curve[doublings as usize], f64::from((key.slot.seed + doublings) % 2) - 0.5);
                let trial = Trial::new(key, Config::default(), String::new());
                Trial { status: Status::Ok, validation: Some(score + noise * side), curve: vec![1.0, loss], ..trial }
            }));
        }
    }

    #[test]
    fn the_steps_double_until_that_stops_paying() {
        let levelling = [(50.0, 0.6), (70.0, 0.2), (70.2, 0.03), (70.0, 0.01)];
        assert_eq!(search(&levelling, 0.0), (1, 3, None));
        // Noisy scores cannot rule a gain out, but count only while the model has more to learn.
        assert_eq!(search(&levelling, 2.0), (2, 4, None));
        assert_eq!(search(&[(0.0, 0.9), (0.0, 0.9), (0.1, 0.8), (30.0, 0.05), (30.0, 0.01)], 0.0), (3, 5, None));
        assert_eq!(search(&[(0.0, 0.9); 4], 2.0), (0, 4, None));
        assert_eq!(search(&[0, 1, 2, 3, 4, 5, 6, 7].map(|rung| (f64::from(2 * rung), 0.5)), 0.0), (7, 8, Some(2.0)));
    }
}
