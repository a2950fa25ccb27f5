//! New training rows from labelled examples. Each method is a file behind [`Augmenter`], and a line in [`build`].

mod aeda;
#[cfg(feature = "train")]
mod back_translation;
mod command;
#[cfg(feature = "train")]
mod contextual;
mod copy;
mod distance;
mod eda;
mod edit;
mod english;
mod files;
mod ready_made;
mod request;
mod words;

pub use distance::word_distance;
pub use edit::{Change, diff};
pub use files::{Augmented, Rewrites};
pub use request::{Request, rows_at};

use crate::data::Example;
use crate::study::{Method, MethodSettings};
use crate::system::error::{Error, Result};

/// A new example, with its source's label.
#[derive(Debug, Clone, PartialEq)]
pub struct Row {
    /// A place in the request's `sources`.
    pub source: usize,
    pub example: Example,
    pub operation: &'static str,
}

pub trait Augmenter: Send + Sync {
    fn rows(&self, request: &Request<'_>) -> Result<Vec<Row>>;

    /// Identifies whatever decides the rows besides the method's settings: the contents of its files and models.
    fn digest(&self) -> String {
        String::new()
    }

    /// Finds what is wrong with the method's own input for these examples, before any trial meets it. `indices` are
    /// their places in their dataset.
    fn check(&self, _examples: &[Example], _indices: &[usize], _classes: &[String]) -> Result<()> {
        Ok(())
    }

    /// Does ahead of the trials any slow work that these sources will need.
    fn prepare(&self, _sources: &[&Example]) -> Result<()> {
        Ok(())
    }

    fn suits_several_datasets(&self) -> bool {
        true
    }

    fn needs_english(&self) -> bool {
        false
    }

    /// What the user should know of the rows that these sources have given.
    fn notes(&self, _sources: &[&Example]) -> Vec<String> {
        Vec::new()
    }
}

pub fn foreign_text_warning(augmenter: &dyn Augmenter, examples: &[Example]) -> Option<String> {
    (augmenter.needs_english() && english::is_plainly_foreign(examples.iter().map(|example| example.text.as_str())))
        .then(|| "the text does not look like English, which WordNet and back-translation expect; EDA takes `synonyms` of your own".into())
}

/// `device` is where a translator or a masked language model runs.
pub fn build(method: Method, settings: &MethodSettings, device: &str) -> Result<Box<dyn Augmenter>> {
    Ok(match method {
        Method::None => Box::new(copy::Nothing),
        Method::Duplicate => Box::new(copy::Duplicate),
        Method::Eda => Box::new(eda::Eda::new(settings)?),
        Method::Boba => Box::new(eda::EveryWord::new(settings, device)?),
        Method::Aeda => Box::new(aeda::Aeda::new(settings)?),
        Method::File => Box::new(ready_made::ReadyMade::new(settings)?),
        Method::Command => Box::new(command::Program::new(settings)?),
        #[cfg(feature = "train")]
        Method::Bt => Box::new(back_translation::BackTranslation::new(settings, device)?),
        #[cfg(feature = "train")]
        Method::Contextual => Box::new(contextual::Contextual::new(settings, device)?),
        #[cfg(not(feature = "train"))]
        Method::Bt | Method::Contextual => return Err(needs_model(&method.name())),
    })
}

fn needs_model(what: &str) -> Error {
    Error::input(format!("{what} needs a model")).help("build with the feature `train`")
}

/// It is an error if `examples` are questions, and `method` cannot say where their answers have gone.
pub fn check_suits(method: Method, examples: &[Example]) -> Result<()> {
    if matches!(method, Method::File | Method::Command) && examples.iter().any(|example| example.gold.is_some()) {
        return Err(Error::input(format!("the method {} does not take questions", method.name()))
            .help("use duplicate, eda, boba, aeda, bt or contextual, which carry the answers along"));
    }
    Ok(())
}

/// How many of `words` words an operation touches.
fn touched(rate: f64, words: usize) -> usize {
    ((rate * words as f64 + 1e-9) as usize).max(1)
}
