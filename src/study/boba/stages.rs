//! BoBA and its variants as a graph of stages. Variants that need the same stage share it.

use serde::{Deserialize, Serialize};

use crate::study::{Cell, Config, Slot, TrainSize, TrialKey};

pub const BASELINE_STAGE: &str = "baseline";
pub const MAIN_STAGE: &str = "boba";

/// What a stage makes of its parents' models.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Form {
    /// The one parent's as it is, or the study's own model if there is no parent.
    Same,
    /// That, with a domain discriminator.
    Adversarial,
    /// A mixture of them all, under a new gate.
    EncoderGate,
    MlpGate,
    Average,
}

/// The table that a row belongs in.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Group {
    Table1,
    Table3,
    Proposals,
    Controls,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Stage {
    pub name: String,
    /// Which of the poster's four it is, or is most like.
    pub step: u8,
    /// Its table and its title, if it is a row that was asked for.
    pub row: Option<(Group, String)>,
    /// Some variant has it as a row, so it is scored whether or not that one is asked for yet.
    pub scored: bool,
    pub form: Form,
    pub parents: Vec<String>,
    pub start: Option<String>,
    pub datasets: Vec<String>,
    pub config: Config,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct BobaDesign {
    pub model: String,
    pub seeds: u32,
    pub in_domain: Vec<String>,
    pub out_of_domain: Vec<String>,
    /// Each after its parents.
    pub stages: Vec<Stage>,
}

impl Stage {
    /// 0 for a setting that the stage does not have.
    pub fn setting(&self, name: &str) -> f64 {
        self.config.get(name).unwrap_or(0.0)
    }
}

impl BobaDesign {
    #[cfg(feature = "train")]
    pub fn stage(&self, name: &str) -> Option<&Stage> {
        self.stages.iter().find(|stage| stage.name == name)
    }

    /// `stage` and all that it descends from, each once.
    pub fn lineage<'a>(&'a self, stage: &'a Stage) -> Vec<&'a Stage> {
        let mut lineage = vec![stage];
        for earlier in self.stages.iter().rev() {
            if lineage.iter().any(|later| later.parents.contains(&earlier.name)) && !lineage.contains(&earlier) {
                lineage.push(earlier);
            }
        }
        lineage
    }

    /// A stage's trials are stored as the cell of an arm of its name.
    pub fn cell(&self, stage: &str) -> Cell {
        Cell { model: self.model.clone(), dataset: "domains".into(), size: TrainSize::Full, augmentation: stage.into() }
    }

    pub fn key(&self, stage: &str, seed: u32) -> TrialKey {
        TrialKey { cell: self.cell(stage), repeat: 0, slot: Slot::new(0, seed) }
    }
}
