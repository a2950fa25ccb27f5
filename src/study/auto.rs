//! The model `auto`: the candidates that race for a study, and what is stored of the race.

use serde::{Deserialize, Serialize};

use super::model::NGRAMS;
use super::{Dimension, ModelSpec, Search, TaskKind};

pub const BERT_TINY: &str = "google/bert_uncased_L-2_H-128_A-2";
pub const MINI_LM: &str = "sentence-transformers/all-MiniLM-L6-v2";
const E5: &str = "intfloat/e5-small-v2";
const MULTILINGUAL: &str = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2";

/// The candidates, from the cheapest to the dearest: each one's id, layers and width, its use, its texts and its tasks.
#[rustfmt::skip]
const CANDIDATES: [(&str, [usize; 2], Use, Language, Tasks); 13] = {
    use {Language::*, Tasks::*, Use::*};
    [
        (NGRAMS,                               [0, 0],    Ngrams,                                 Any,     Texts),
        (MINI_LM,                              [6, 384],  Frozen,                                 English, Texts),
        (MINI_LM,                              [6, 384],  FrozenWithNgrams,                       English, Texts),
        (E5,                                   [12, 384], Frozen,                                 English, Texts),
        (E5,                                   [12, 384], FrozenWithNgrams,                       English, Texts),
        (MULTILINGUAL,                         [12, 384], Frozen,                                 Other,   Texts),
        (MULTILINGUAL,                         [12, 384], FrozenWithNgrams,                       Other,   Texts),
        (BERT_TINY,                            [2, 128],  Tuned { frozen_layers: 0, rate: 8e-4 }, English, Spans),
        (MINI_LM,                              [6, 384],  Tuned { frozen_layers: 4, rate: 6e-4 }, English, All),
        (MULTILINGUAL,                         [12, 384], Tuned { frozen_layers: 9, rate: 5e-4 }, Other,   All),
        ("distilbert/distilbert-base-uncased", [6, 768],  Tuned { frozen_layers: 5, rate: 4e-4 }, English, Spans),
        ("FacebookAI/roberta-base",            [12, 768], Tuned { frozen_layers: 0, rate: 3e-5 }, English, All),
        ("FacebookAI/xlm-roberta-base",        [12, 768], Tuned { frozen_layers: 0, rate: 3e-5 }, Other,   All),
    ]
};

/// With so many classes, a fine-tuned model starts from a linear head. With a few, a random head scores as well or better.
const MANY_CLASSES: usize = 10;

#[derive(PartialEq)]
enum Language {
    English,
    Other,
    Any,
}

/// Texts get classes, labels or values. Spans are tags and answers.
#[derive(PartialEq)]
enum Tasks {
    Texts,
    Spans,
    All,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Use {
    Ngrams,
    Frozen,
    FrozenWithNgrams,
    /// Fine-tuned at about this learning rate.
    Tuned {
        frozen_layers: usize,
        rate: f64,
    },
}

/// A model that can enter the race.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    pub id: String,
    pub layers: usize,
    pub width: usize,
    #[serde(rename = "use")]
    pub used: Use,
    pub linear_head: bool,
}

/// How a study came by its model.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Race {
    pub winner: Entry,
    /// Those that finished a trial.
    pub entrants: Vec<Entrant>,
    /// The ids or names of the candidates that there was no time for, and of those that could not be loaded.
    pub too_slow: Vec<String>,
    pub unavailable: Vec<String>,
    /// The points by which a score on the race's rows flatters the winner, for having been chosen on them.
    pub optimism: f64,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Entrant {
    pub model: String,
    /// Its mean validation score at its best setting, and the number of samples behind that.
    pub score: f64,
    pub samples: usize,
    /// That score less the winner's, on the samples that both had.
    pub against_winner: f64,
}

/// What a study's search was cut to, so that it fits the minutes of its first run. It has one recipe and one dose.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Fit {
    pub minutes: f64,
    /// The steps of every trial, if there was no time to find them.
    pub steps: Option<u32>,
}

impl Entry {
    /// The candidates for a task with so many classes, on English texts or on others.
    pub fn suiting(task: TaskKind, classes: usize, is_english: bool) -> Vec<Self> {
        let own_language = if is_english { Language::English } else { Language::Other };
        let own_tasks = if task.has_spans() { Tasks::Spans } else { Tasks::Texts };
        let suits = |(.., language, tasks): &(_, _, _, Language, Tasks)| {
            [&own_language, &Language::Any].contains(&language) && [&own_tasks, &Tasks::All].contains(&tasks)
        };
        let entry = |(id, [layers, width], used, ..): (&str, [usize; 2], Use, _, _)| {
            let used = match used {
                // A reader of questions trains all its layers, and so at a lower rate.
                Use::Tuned { frozen_layers: 1.., rate } if task == TaskKind::Qa => {
                    Use::Tuned { frozen_layers: 0, rate: rate / 6.0 }
                }
                _ => used,
            };
            let has_many = task == TaskKind::Classification && classes >= MANY_CLASSES;
            Self { id: id.into(), layers, width, used, linear_head: has_many && matches!(used, Use::Tuned { .. }) }
        };
        CANDIDATES.into_iter().filter(suits).map(entry).collect()
    }

    /// The model itself. It takes `max_length` from the study's `auto`.
    pub fn spec(&self, auto: &ModelSpec) -> ModelSpec {
        let mut spec = ModelSpec { id: self.id.clone(), max_length: auto.max_length, ..ModelSpec::default() };
        match self.used {
            Use::Ngrams => spec.max_length = None,
            Use::Frozen | Use::FrozenWithNgrams => (spec.frozen, spec.ngrams) = (true, self.used != Use::Frozen),
            Use::Tuned { frozen_layers, rate } => {
                (spec.batch_size, spec.warmup, spec.linear_head) = (Some(16), Some(0.1), self.linear_head);
                spec.frozen_layers = Some(frozen_layers).filter(|&count| count > 0);
                spec.search = Search::of([("learning_rate", Dimension::Range([rate / 2.0, rate * 2.0]))]);
            }
        }
        ModelSpec { name: spec.default_name(), ..spec }
    }

    /// The multiply-adds for a token in its frozen layers, which see a text once, and in one step of training the others.
    pub fn work_per_token(&self) -> [f64; 2] {
        let frozen = if let Use::Tuned { frozen_layers, .. } = self.used { frozen_layers } else { self.layers };
        [frozen, 3 * (self.layers - frozen)].map(|layers| (layers * 12 * self.width * self.width) as f64)
    }
}

impl TaskKind {
    /// Whether its predictions are parts of the text, which no linear model of ours gives.
    pub(crate) fn has_spans(self) -> bool {
        matches!(self, Self::Tagging | Self::Qa)
    }
}
