//! The rounds of the arms of one model, dataset and size: which trials they are, and when each comparison ends.

use std::collections::HashMap;
use std::sync::Mutex;

use super::score::round_score;
use super::search::{Outcome, Tuner};
use crate::options::Phase;
use crate::protocol::planner::{Job, finished};
use crate::results::Trial;
use crate::stats::order::distinct;
use crate::stats::sequence::{RoundScore, Rules, Sequence, Standing};
use crate::study::{BASELINE, Cell, Design, Metric, Protocol, Slot, Split, TrialKey};
use crate::system::threads::locked;

/// An arm is named by its place among the tuner's arms, where the baseline is the first.
pub struct Contest {
    pub(super) protocol: Protocol,
    tuner: Tuner,
    /// Each arm with the baseline, and then the further pairs that the study asks for.
    pairs: Vec<([usize; 2], Rules)>,
    metric: Metric,
    /// Of each test example. For questions, the number of its context.
    gold: Vec<f64>,
    /// Of the finished trials that have been replayed. A run replays after every trial, and without these it would go
    /// through all the earlier trials' predictions each time.
    scores: Mutex<HashMap<TrialKey, RoundScore>>,
}

/// How far a contest has got.
pub struct Played<'a> {
    pub search: Outcome,
    /// For each arm, its trial in each of its rounds.
    pub rounds: Vec<Vec<&'a Trial>>,
    pub records: Vec<Record<'a>>,
}

/// The rounds of one comparison.
pub struct Record<'a> {
    /// The arm, and the one that it is set against.
    pub sides: [usize; 2],
    /// The two trials of each round. The baseline's has the other arm's training settings.
    pub trials: Vec<[&'a Trial; 2]>,
    /// After each round.
    pub standings: Vec<Standing>,
}

/// Rounds count from 1.
fn round_job(cell: &Cell, config: u32, round: u32) -> Job {
    let key = TrialKey { cell: cell.clone(), repeat: round, slot: Slot::new(config, 0) };
    let job = Job::new(key, Phase::Final, "round");
    Job { priority: round, search: 0, sample: round - 1, splits: &[Split::Test], is_paired: true, ..job }
}

impl Contest {
    /// It is `None` for trials that were run elsewhere.
    pub(super) fn new(design: &Design, baseline: Cell, cells: &[&Cell], gold: Vec<f64>) -> Option<Self> {
        let dataset = design.setup.as_ref()?.datasets.iter().find(|dataset| dataset.name == baseline.dataset)?;
        let cells = distinct(std::iter::once(baseline).chain(cells.iter().map(|&cell| cell.clone())));
        let place = |name: &String| cells.iter().position(|cell| cell.augmentation == *name);
        let asked = design.compare.iter().filter_map(|(first, second)| Some([place(first)?, place(second)?]));
        let pairs = distinct((1..cells.len()).map(|arm| [arm, 0]).chain(asked));
        let rules = |against: usize| Rules {
            margin: design.protocol.margin,
            arms: if cells[against].augmentation == BASELINE { cells.len() - 1 } else { pairs.len() },
            folds: dataset.folds,
        };
        Some(Self {
            protocol: design.protocol,
            pairs: pairs.iter().map(|&sides| (sides, rules(sides[1]))).collect(),
            tuner: Tuner::new(design, cells)?,
            metric: dataset.metric,
            gold,
            scores: Mutex::default(),
        })
    }

    pub fn cell(&self, arm: usize) -> &Cell {
        &self.tuner.arms[arm].cell
    }

    pub fn cells(&self) -> impl Iterator<Item = &Cell> {
        self.tuner.arms.iter().map(|arm| &arm.cell)
    }

    /// `trials` are in the order of their keys.
    pub fn search(&self, trials: &[Trial]) -> Outcome {
        self.tuner.outcome(trials)
    }

    /// Results of format 2 stopped by another rule, so none of their stored rounds is left out.
    pub(super) fn counts_every_round(&self) -> bool {
        self.tuner.searches_apart()
    }

    /// What an arm needs in a round: its own job, the baseline's at its training settings, and the baseline's own. The
    /// last two are usually the same. It is `None` until the search has ended for both arms.
    pub(super) fn jobs(&self, search: &Outcome, arm: usize, round: u32) -> Option<[Job; 3]> {
        let (own, baseline) = (search.configs[arm]?, self.cell(0));
        let mut reference = round_job(baseline, self.tuner.reference(arm, own), round);
        if arm != 0 && !self.tuner.shares_recipes(arm) {
            // The key's seed keeps this trial apart from the baseline's own config of that number.
            let name = &self.cell(arm).augmentation;
            reference.key.slot.seed = TrialKey::seed_of_reference(name);
            reference.recipe_of = Some(name.clone());
        }
        Some([round_job(self.cell(arm), own, round), reference, round_job(baseline, search.configs[0]?, round)])
    }

    /// Whether a comparison needs another round.
    pub(super) fn is_open(&self, record: &Record<'_>) -> bool {
        record.trials.len() < self.protocol.max_rounds as usize
            && !record.standings.last().is_some_and(Standing::is_final)
    }

    /// Goes through the rounds in their order. An arm runs while any of its comparisons is open, and a comparison takes
    /// every round that both its arms run. Trials that were started ahead of that change nothing.
    pub fn replay<'a>(&self, trials: &'a [Trial]) -> Played<'a> {
        let (search, mut scores) = (self.search(trials), locked(&self.scores));
        let mut rounds = vec![Vec::new(); search.configs.len()];
        let empty = |&(sides, _): &([usize; 2], Rules)| Record { sides, trials: Vec::new(), standings: Vec::new() };
        let mut records: Vec<Record<'a>> = self.pairs.iter().map(empty).collect();
        let mut sequences: Vec<Sequence> = self.pairs.iter().map(|(_, rules)| Sequence::new(*rules)).collect();
        for done in 0..self.protocol.max_rounds as usize {
            let open: Vec<_> = records.iter().filter(|one| one.trials.len() == done && self.is_open(one)).collect();
            let ran = |arm: usize| {
                let is_due = self.counts_every_round() || open.iter().any(|record| record.sides.contains(&arm));
                let jobs = (arm != 0 && is_due && rounds[arm].len() == done).then_some(done as u32 + 1);
                let [own, reference, plain] = self.jobs(&search, arm, jobs?)?.map(|job| finished(trials, &job.key));
                Some([own?, reference?, plain?])
            };
            let ran: Vec<Option<[&Trial; 3]>> = (0..rounds.len()).map(ran).collect();
            let Some(&[.., plain]) = ran.iter().flatten().next() else { break };
            rounds[0].push(plain);
            rounds.iter_mut().zip(&ran).for_each(|(rounds, ran)| rounds.extend(ran.map(|[own, ..]| own)));

            let side = |arm: usize, other: usize| Some(if arm == 0 { ran[other]?[1] } else { ran[arm]?[0] });
            for (record, sequence) in records.iter_mut().zip(&mut sequences).filter(|(one, _)| one.trials.len() == done)
            {
                let [arm, against] = record.sides;
                let Some(both) = side(arm, against).zip(side(against, arm)).map(<[_; 2]>::from) else { continue };
                for trial in both {
                    if !scores.contains_key(&trial.key) {
                        scores.insert(trial.key.clone(), round_score(self.metric, &self.gold, trial));
                    }
                }
                sequence.push(&scores[&both[0].key], &scores[&both[1].key]);
                record.trials.push(both);
                record.standings.push(sequence.standing());
            }
        }
        Played { search, rounds, records }
    }
}
