//! What a method of augmentation provides: a [`Definition`] of its settings, and an [`Augmenter`] that makes its rows.

use serde::{Deserialize, Serialize};

use super::request::{Request, Row, Sink};
use crate::data::Example;
use crate::options::MethodSettings;
use crate::system::error::{Error, Result};
use crate::system::stop::Stop;

/// What is known of a method before any of its files or models is loaded.
pub struct Definition {
    /// The keys of [`MethodSettings`] that the method reads. Any other key is refused.
    pub settings: &'static [&'static str],
    /// Refuses settings that make no sense, without reading a file.
    pub check: fn(&MethodSettings) -> Result<()>,
    /// The phrase that describes the method in a report's methods paragraph.
    pub describe: fn(&MethodSettings) -> String,
    /// Loads what the method needs. The second argument names the device on which a model runs.
    pub build: fn(&MethodSettings, &str) -> Result<Box<dyn Augmenter>>,
    /// Whether the method can rewrite a question's context and still say where the answers are.
    pub takes_questions: bool,
    /// Whether an arm may search over settings of any name, which the method passes on.
    pub takes_any_search: bool,
}

impl Definition {
    /// What a method leaves unsaid: it has no settings, and it takes questions. Each gives `describe` and `build`.
    pub const DEFAULT: Self = Self {
        settings: &[],
        check: |_| Ok(()),
        describe: |_| String::new(),
        build: |_, _| Err(needs_model("this method")),
        takes_questions: true,
        takes_any_search: false,
    };
}

/// What it takes a model to write some rows.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Cost {
    /// The replies of a language model, or the sentences of a translator.
    pub requests: usize,
    /// Both are zero for a translator.
    pub prompt_tokens: usize,
    pub reply_tokens: usize,
    /// Zero in an estimate.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub seconds: f64,
}

fn is_zero(seconds: &f64) -> bool {
    *seconds == 0.0
}

impl std::ops::AddAssign for Cost {
    fn add_assign(&mut self, other: Self) {
        self.requests += other.requests;
        self.prompt_tokens += other.prompt_tokens;
        self.reply_tokens += other.reply_tokens;
        self.seconds += other.seconds;
    }
}

/// A method with its settings, ready to make rows.
pub trait Augmenter: Send + Sync {
    /// Gives `sink` the new rows for one trial. The same request always gives the same rows.
    fn make(&self, request: &Request<'_>, sink: Sink<'_>) -> Result<()>;

    /// All the rows that [`Self::make`] gives.
    fn rows(&self, request: &Request<'_>) -> Result<Vec<Row>> {
        let mut rows = Vec::new();
        self.make(request, &mut |row| {
            rows.push(row);
            Ok(())
        })?;
        Ok(rows)
    }

    /// Identifies whatever decides the rows besides the method's settings: the contents of its files and models.
    fn digest(&self) -> String {
        String::new()
    }

    /// Writes into `settings` the defaults that came from the method's model, so that a report can give them.
    fn state_defaults(&self, _settings: &mut MethodSettings) {}

    /// Refuses examples that the method cannot serve, before any trial starts. `indices` are the examples' places in
    /// their dataset.
    fn check(&self, _examples: &[Example], _indices: &[usize], _classes: &[String]) -> Result<()> {
        Ok(())
    }

    /// Tells the method which examples of a dataset any trial may be scored on. It is called once for each dataset,
    /// before any rows are asked for. Only rows without a source need it.
    fn keep_apart_from(&self, _held_out: &[&Example]) -> Result<()> {
        Ok(())
    }

    /// Whether making rows can take hours or cost money, so that `plan` must not try it.
    fn is_slow(&self) -> bool {
        false
    }

    /// Does the slow work that these sources will need, such as translating them, before the trials start.
    fn prepare(&self, _sources: &[&Example], _stop: &Stop) -> Result<()> {
        Ok(())
    }

    /// As [`Self::prepare`], for these requests on one dataset with any seed. A method whose work depends on the number
    /// of rows gives this one.
    fn prepare_for(&self, requests: &[Request<'_>]) -> Result<()> {
        let sources: Vec<&Example> = requests.iter().flat_map(|request| request.sources).copied().collect();
        requests.first().map_or(Ok(()), |first| self.prepare(&sources, &first.stop))
    }

    /// What [`Self::prepare_for`] would still ask of a language model. It asks nothing itself.
    fn estimate(&self, _requests: &[Request<'_>]) -> Result<Option<Cost>> {
        Ok(None)
    }

    /// What a model took for the rows of a request that has been answered, when it first made them.
    fn cost(&self, _request: &Request<'_>) -> Option<Cost> {
        None
    }

    /// Whether one arm can serve several datasets of a study.
    fn suits_several_datasets(&self) -> bool {
        true
    }

    /// Whether the method relies on English, as WordNet does.
    fn needs_english(&self) -> bool {
        false
    }

    /// What the user should know about the rows of a request that has been answered, such as how many were dropped.
    fn notes(&self, _request: &Request<'_>) -> Vec<String> {
        Vec::new()
    }
}

/// The error of a build without the feature `train`, for something that runs a model.
pub fn needs_model(what: &str) -> Error {
    Error::input(format!("{what} needs a model")).help("build with the feature `train`")
}
