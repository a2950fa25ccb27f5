//! BoBA: a trial for each stage and seed, each once the stages that it starts from are trained. A part is a seed.

use super::planner::{Agenda, Extent, Job, Planner, finished};
use crate::options::Phase;
use crate::results::Trial;
use crate::study::boba::{BobaDesign, Stage};
use crate::study::{Cell, TrialKey};

const PHASES: [Phase; 5] = [Phase::Prepare, Phase::Stage1, Phase::Stage2, Phase::Stage3, Phase::Stage4];
const STAGES: [&str; 4] = ["stage1", "stage2", "stage3", "stage4"];

impl BobaDesign {
    pub fn job(&self, stage: &Stage, seed: u32) -> Job {
        let step = usize::from(stage.step);
        let parents = stage.parents.iter().map(|parent| self.key(parent, seed)).collect();
        Job { parents, ..Job::new(self.key(&stage.name, seed), PHASES[step], STAGES[step - 1]) }
    }
}

impl Planner for BobaDesign {
    fn phases(&self) -> &'static [Phase] {
        &PHASES
    }

    fn extent(&self) -> Extent {
        Extent {
            cells: self.stages.len(),
            noun: "stage",
            most_trials_per_cell: self.seeds as usize,
            remedy: "lower `seeds`, or choose fewer `variants`",
            is_open_ended: false,
        }
    }

    fn parts(&self) -> usize {
        self.seeds as usize
    }

    fn part_of(&self, key: &TrialKey) -> Option<usize> {
        (key.slot.seed < self.seeds).then_some(key.slot.seed as usize)
    }

    fn cells(&self, _: usize) -> Vec<Cell> {
        self.stages.iter().map(|stage| self.cell(&stage.name)).collect()
    }

    fn agenda(&self, seed: usize, trials: &[Trial], _: usize) -> Agenda {
        let jobs =
            self.stages.iter().zip(0..).map(|(stage, priority)| Job { priority, ..self.job(stage, seed as u32) });
        let due: Vec<Job> = jobs.filter(|job| finished(trials, &job.key).is_none()).collect();
        Agenda { done: self.stages.len() - due.len(), due, ..Agenda::default() }
    }
}
