//! Rounds: tune each arm once, then train the arms side by side on fresh samples until each is decided.
//!
//! In a round, every arm that is still open trains on the same sample, from the same seed, for the steps that its recipe
//! gives the baseline. An arm has two references: the baseline at the baseline's best recipe, and the baseline at the
//! arm's. It must beat both, so that a luckier search cannot pass for an effect of its rows.
//!
//! Test scores decide when an arm stops, but never which recipe it has.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Mutex;

use super::algorithm1::{Waiting, validation_of};
use super::planner::{Agenda, Extent, Job, Planner, finished};
use crate::options::Phase;
use crate::results::Trial;
use crate::results::extras::DatasetFacts;
use crate::stats::decision::Decision;
use crate::stats::influence;
use crate::stats::order::grouped;
use crate::stats::sequence::{MIN_ROUNDS, RoundScore, Rules, Sequence, Standing};
use crate::study::{BASELINE, Cell, Design, Metric, Protocol, Search, Setup, Slot, Split, TrialKey};
use crate::system::hash;
use crate::system::threads::locked;

/// The search trains on the samples from this number on, which no round reaches.
const FIRST_SEARCH_SAMPLE: u32 = 1_000_000;
/// For an estimate of the time left, before there are rounds to go by.
const USUAL_ROUNDS: usize = 3 * MIN_ROUNDS;
/// With cross-validation, what a trial's predictions call the places of its fold's examples.
pub const FOLD_ROWS: &str = "test/rows";
/// And the numbers of their groups, if any has one. The examples of a group rise and fall together.
pub const FOLD_GROUPS: &str = "test/groups";

pub struct Rounds {
    /// Each is a part of the study.
    pub contests: Vec<Contest>,
}

/// The arms of one model, dataset and size.
pub struct Contest {
    pub baseline: Cell,
    pub arms: Vec<Contender>,
    pub rules: Rules,
    protocol: Protocol,
    metric: Metric,
    /// Of each test example. For questions, the number of its context.
    gold: Vec<f64>,
    /// Of the finished trials that have been replayed. A run replays after every trial, and without these it would go
    /// through all the earlier trials' predictions each time.
    scores: Mutex<HashMap<TrialKey, RoundScore>>,
}

pub struct Contender {
    pub cell: Cell,
    /// Whether a config's number means the same recipe for it as for the baseline.
    shares_recipes: bool,
}

/// An arm's rounds so far.
pub struct Record<'a> {
    pub cell: &'a Cell,
    /// The winners of its search and of the baseline's, once both have ended.
    pub configs: Option<[u32; 2]>,
    /// For each round up to the one that ended it: the arm's trial, the baseline's, and the baseline's at its recipe.
    pub trials: Vec<[&'a Trial; 3]>,
    /// After each of those rounds.
    pub standings: Vec<Standing>,
}

impl Rounds {
    pub fn new(design: &Design, facts: &BTreeMap<String, DatasetFacts>) -> Self {
        let Some(setup) = &design.setup else { return Self { contests: Vec::new() } };
        let contest = |(baseline, cells): (Cell, Vec<&Cell>)| {
            let dataset = setup.datasets.iter().find(|dataset| dataset.name == baseline.dataset)?;
            let contender = |cell: &Cell| Contender {
                cell: cell.clone(),
                shares_recipes: recipes(setup, cell) == recipes(setup, &baseline),
            };
            let arms: Vec<Contender> = cells.into_iter().filter(|&cell| *cell != baseline).map(contender).collect();
            Some(Contest {
                rules: Rules { margin: design.protocol.margin, arms: arms.len(), folds: dataset.folds },
                gold: facts.get(&dataset.name).map(|facts| facts.test_gold.clone()).unwrap_or_default(),
                protocol: design.protocol,
                metric: dataset.metric,
                scores: Mutex::default(),
                baseline,
                arms,
            })
        };
        let groups = grouped(&design.cells, |cell| cell.with_arm(BASELINE));
        Self { contests: groups.into_iter().filter_map(contest).collect() }
    }
}

/// What a cell's recipes are drawn from: its arm's own seed, and the ranges of the settings for training.
fn recipes(setup: &Setup, cell: &Cell) -> Option<(Option<u64>, Search)> {
    let arm = setup.arms.iter().find(|arm| arm.name == cell.augmentation)?;
    let mut space = arm.space(&setup.models.iter().find(|model| model.name == cell.model)?.search);
    space.0.retain(|name, _| name != "dose" && Search::is_for_training(name));
    Some((arm.seed, space))
}

/// A round's trial as its gold labels, its predictions, and the examples' places among all those that are tested.
pub fn tested(all_gold: &[f64], trial: &Trial) -> Option<(Vec<f64>, Vec<f64>, Vec<usize>)> {
    let predicted = trial.test_predictions()?;
    let places: Vec<usize> = match trial.predictions_of(FOLD_ROWS) {
        Some(rows) => rows.into_iter().map(|row| row as usize).collect(),
        None => (0..all_gold.len()).collect(),
    };
    let gold: Vec<f64> = places.iter().map(|&place| all_gold.get(place).copied()).collect::<Option<_>>()?;
    (gold.len() == predicted.len()).then_some((gold, predicted, places))
}

pub fn round_score(metric: Metric, all_gold: &[f64], trial: &Trial) -> RoundScore {
    let influence = tested(all_gold, trial).map(|(gold, predicted, places)| {
        let groups =
            trial.predictions_of(FOLD_GROUPS).map(|groups| groups.into_iter().map(|group| group as usize).collect());
        influence::by_bin(metric, &gold, &predicted, &groups.unwrap_or(places))
    });
    RoundScore { score: trial.test.unwrap_or_default(), influence: influence.unwrap_or_default() }
}

impl Contest {
    fn cells(&self) -> impl Iterator<Item = &Cell> {
        std::iter::once(&self.baseline).chain(self.arms.iter().map(|arm| &arm.cell))
    }

    /// The winner of a cell's search.
    pub fn best_config(&self, cell: &Cell, trials: &[Trial]) -> Result<u32, Waiting> {
        self.protocol.best_config(&validation_of(trials, cell, 0))
    }

    /// Each seed of the search has a training sample of its own, which every config and arm shares.
    fn search_job(cell: &Cell, slot: Slot) -> Job {
        let key = TrialKey { cell: cell.clone(), repeat: 0, slot };
        let job = Job::new(key, Phase::Search, if slot.short { "short" } else { "tune" });
        Job { sample: FIRST_SEARCH_SAMPLE + slot.seed, splits: &[Split::Validation], is_paired: true, ..job }
    }

    /// Rounds count from 1.
    pub fn round_job(cell: &Cell, config: u32, round: u32) -> Job {
        let key = TrialKey { cell: cell.clone(), repeat: round, slot: Slot::new(config, 0) };
        let job = Job::new(key, Phase::Final, "round");
        Job { priority: round, search: 0, sample: round - 1, splits: &[Split::Test], is_paired: true, ..job }
    }

    /// An arm's job in a round, and those of its two references. The last two are often the same.
    fn round_jobs(&self, arm: &Contender, [own, baselines]: [u32; 2], round: u32) -> [Job; 3] {
        let mut matched = Self::round_job(&self.baseline, own, round);
        if !arm.shares_recipes {
            // The key's seed keeps this trial apart from the baseline's own config of that number.
            let name = &arm.cell.augmentation;
            matched.key.slot.seed = 1 + u32::from_str_radix(&hash::digest([name])[..7], 16).unwrap_or(0);
            matched.recipe_of = Some(name.clone());
        }
        [Self::round_job(&arm.cell, own, round), Self::round_job(&self.baseline, baselines, round), matched]
    }

    /// Goes through each arm's rounds in their order, up to the first that is unfinished or that ends the arm. Trials
    /// of later rounds change nothing. `trials` are in the order of their keys.
    pub fn replay<'a>(&'a self, trials: &'a [Trial]) -> Vec<Record<'a>> {
        let baselines = self.best_config(&self.baseline, trials).ok();
        let mut scores = locked(&self.scores);
        let record = |arm: &'a Contender| {
            let configs = self.best_config(&arm.cell, trials).ok().zip(baselines).map(<[u32; 2]>::from);
            let mut record = Record { cell: &arm.cell, configs, trials: Vec::new(), standings: Vec::new() };
            let (Some(configs), mut sequence) = (configs, Sequence::new(self.rules)) else { return record };
            while self.is_open(&record) {
                let jobs = self.round_jobs(arm, configs, record.trials.len() as u32 + 1);
                let [Some(own), Some(plain), Some(matched)] = jobs.map(|job| finished(trials, &job.key)) else { break };
                for trial in [own, plain, matched] {
                    if !scores.contains_key(&trial.key) {
                        scores.insert(trial.key.clone(), round_score(self.metric, &self.gold, trial));
                    }
                }
                let references = [&scores[&plain.key], &scores[&matched.key]];
                sequence.push(&scores[&own.key], &references[..if plain.key == matched.key { 1 } else { 2 }]);
                record.trials.push([own, plain, matched]);
                record.standings.push(sequence.standing());
            }
            record
        };
        self.arms.iter().map(record).collect()
    }

    /// Whether an arm needs another round.
    pub fn is_open(&self, record: &Record<'_>) -> bool {
        record.trials.len() < self.protocol.max_rounds as usize
            && !record.standings.last().is_some_and(Standing::is_final)
    }

    /// About how many more rounds an open arm will take.
    fn rounds_left(&self, record: &Record<'_>) -> usize {
        let (done, most) = (record.trials.len(), self.protocol.max_rounds as usize);
        let forecast = record.standings.last().filter(|_| done >= MIN_ROUNDS / 2).map(Standing::rounds_to_settle);
        forecast.map_or(USUAL_ROUNDS - done.min(USUAL_ROUNDS), |left| left.unwrap_or(most)).clamp(1, most - done)
    }

    fn status(&self, record: &Record<'_>) -> Option<String> {
        let (standing, Cell { model, dataset, size, augmentation }) = (record.standings.last()?, record.cell);
        let [low, high] = standing.interval()?;
        let state = match standing.decision() {
            Decision::Undecided if self.is_open(record) => "open",
            decision => decision.name(),
        };
        let (gain, rounds) = (standing.gain(), standing.rounds);
        Some(format!(
            "{augmentation} on {dataset} ({model}, size {size}): {gain:+.2} [{low:+.2}, {high:+.2}] after {rounds} rounds, {state}"
        ))
    }
}

impl Planner for Rounds {
    fn phases(&self) -> &'static [Phase] {
        &[Phase::Prepare, Phase::Search, Phase::Final]
    }

    fn extent(&self) -> Extent {
        let most = |contest: &Contest| contest.protocol.search_trials() + 2 * contest.protocol.max_rounds as usize;
        Extent {
            cells: self.contests.iter().map(|contest| contest.cells().count()).sum(),
            noun: "cell",
            most_trials_per_cell: self.contests.first().map_or(0, most),
            remedy: "lower `max_rounds` or `configs` under [protocol], or split it into several studies",
            is_open_ended: true,
        }
    }

    fn parts(&self) -> usize {
        self.contests.len()
    }

    fn part_of(&self, key: &TrialKey) -> Option<usize> {
        self.contests.iter().position(|contest| contest.cells().any(|cell| *cell == key.cell))
    }

    fn cells(&self, part: usize) -> Vec<Cell> {
        self.contests[part].cells().cloned().collect()
    }

    fn agenda(&self, part: usize, trials: &[Trial], workers: usize) -> Agenda {
        let (contest, mut agenda) = (&self.contests[part], Agenda::default());
        let protocol = &contest.protocol;
        for cell in contest.cells() {
            let scores = validation_of(trials, cell, 0);
            let done = protocol.used(&scores).len().min(protocol.search_trials());
            agenda.done += done;
            match protocol.best_config(&scores) {
                Ok(config) => agenda.best.push(Contest::round_job(cell, config, 1)),
                Err(Waiting(slots)) => {
                    agenda.later += protocol.search_trials() - done - slots.len();
                    agenda.due.extend(slots.into_iter().map(|slot| Contest::search_job(cell, slot)));
                }
            }
        }
        agenda.best.retain(|job| finished(trials, &job.key).is_some());

        let records = contest.replay(trials);
        agenda.done += records
            .iter()
            .flat_map(|record| record.trials.as_flattened())
            .map(|trial| &trial.key)
            .collect::<BTreeSet<_>>()
            .len();
        agenda.status = records.iter().filter_map(|record| contest.status(record)).collect();
        let open: Vec<_> = contest.arms.iter().zip(&records).filter(|(_, record)| contest.is_open(record)).collect();
        // Later rounds start early only so far as workers would otherwise stand idle.
        let rounds_at_once = 1 + (workers - 1).div_ceil(open.len() + 1);
        let (mut jobs, mut most_left) = (BTreeMap::new(), 0);
        for (arm, record) in open {
            let (next, left) = (record.trials.len() as u32 + 1, contest.rounds_left(record));
            let has_two_references = record.configs.is_none_or(|[own, plain]| own != plain || !arm.shares_recipes);
            agenda.later += left * (1 + usize::from(has_two_references));
            most_left = most_left.max(left);
            let Some(configs) = record.configs else { continue };
            let rounds = (next..=protocol.max_rounds).take(rounds_at_once);
            let own = rounds.flat_map(|round| contest.round_jobs(arm, configs, round));
            jobs.extend(own.map(|job| ((job.priority, job.key.clone()), job)));
        }
        agenda.later = (agenda.later + most_left).saturating_sub(jobs.len());
        let count = agenda.due.len() + jobs.len();
        agenda.due.extend(jobs.into_values().filter(|job| finished(trials, &job.key).is_none()));
        agenda.done += count - agenda.due.len();
        agenda
    }
}
