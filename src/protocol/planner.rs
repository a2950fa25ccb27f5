//! What every protocol provides, and the jobs that it gives out.

use crate::options::Phase;
use crate::results::Trial;
use crate::study::{Cell, Split, TrialKey};

/// A study falls into parts that do not wait for each other. A shard takes whole parts.
pub trait Planner: Sync {
    /// The points at which a run can stop, in order.
    fn phases(&self) -> &'static [Phase];

    fn extent(&self) -> Extent;

    fn parts(&self) -> usize;

    /// The part that a stored trial belongs to, unless the study no longer has a use for it.
    fn part_of(&self, key: &TrialKey) -> Option<usize>;

    fn cells(&self, part: usize) -> Vec<Cell>;

    /// What a part still has to do. `trials` are its own, in the order of their keys, and include those of any earlier
    /// call. A protocol that could keep all the `workers` busy only by running ahead may do so, but what it concludes
    /// must not depend on their number.
    fn agenda(&self, part: usize, trials: &[Trial], workers: usize) -> Agenda;
}

/// How large a study is.
pub struct Extent {
    pub cells: usize,
    /// What the protocol calls a cell.
    pub noun: &'static str,
    pub most_trials_per_cell: usize,
    /// How to make the study smaller.
    pub remedy: &'static str,
    /// Whether it has an answer to give if it is stopped at any moment. How many trials it needs is then an estimate.
    pub is_open_ended: bool,
}

#[derive(Default)]
pub struct Agenda {
    /// In the order in which they should start.
    pub due: Vec<Job>,
    /// The finished trials that the protocol makes use of.
    pub done: usize,
    /// The trials that will become due later.
    pub later: usize,
    /// About how many times as long as a due trial each of those will be, if they are not alike.
    pub growth: Option<f64>,
    /// For each cell that has got that far, the job whose model stands for it.
    pub best: Vec<Job>,
    /// What is known so far, as lines for the terminal.
    pub status: Vec<String>,
}

/// A trial that has yet to run.
#[derive(Debug, Clone)]
pub struct Job {
    pub key: TrialKey,
    pub phase: Phase,
    /// What `trials.parquet` calls its stage.
    pub stage: &'static str,
    /// Among the parts of a study, the job with the lowest priority number starts first.
    pub priority: u32,
    /// The trials whose models it starts from. It waits for any of them that is due.
    pub parents: Vec<TrialKey>,
    /// The number of the search that its config is drawn in, and the arm whose search that is, if not its own.
    pub search: u32,
    pub recipe_of: Option<String>,
    /// The number of its training sample.
    pub sample: u32,
    /// With the key's `repeat`, this decides its new weights, its order, its dropout and its added rows.
    pub seed: u32,
    /// Where it is scored.
    pub splits: &'static [Split],
    /// Whether it takes the same steps as it would without added rows.
    pub is_paired: bool,
}

impl Job {
    /// A job that takes everything from its key, and is scored on both splits.
    pub fn new(key: TrialKey, phase: Phase, stage: &'static str) -> Self {
        Self {
            phase,
            stage,
            priority: 0,
            parents: Vec::new(),
            search: key.repeat,
            recipe_of: None,
            sample: key.repeat,
            seed: key.slot.seed,
            splits: &Split::ALL,
            is_paired: false,
            key,
        }
    }
}

/// The trial of that key, if it has run to its end. `trials` are in the order of their keys.
pub fn finished<'a>(trials: &'a [Trial], key: &TrialKey) -> Option<&'a Trial> {
    let place = trials.binary_search_by(|trial| trial.key.cmp(key)).ok()?;
    Some(&trials[place]).filter(|trial| trial.status != crate::results::Status::Failed)
}
