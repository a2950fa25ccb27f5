//! New training rows from labelled examples. Each method is a file behind [`Augmenter`], and a line in [`build`].

mod copy;
mod eda;
mod edit;
mod english;
mod files;
mod words;

pub use edit::{Change, diff, word_distance};
pub use files::{Augmentation, Augmented};

use crate::data::Example;
use crate::error::Result;
use crate::random::{Rng, Stream};
use crate::study::{Config, Method, MethodSettings};

/// A new example, with its source's label.
#[derive(Debug, Clone, PartialEq)]
pub struct Row {
    /// A place in the request's `sources`.
    pub source: usize,
    pub example: Example,
    pub operation: &'static str,
}

pub struct Request<'a> {
    pub sources: &'a [&'a Example],
    /// How many rows each source is to give.
    pub counts: Vec<usize>,
    /// The trial's searched settings.
    pub config: &'a Config,
    pub stream: Stream,
}

pub trait Augmenter: Send + Sync {
    fn rows(&self, request: &Request<'_>) -> Result<Vec<Row>>;

    /// Identifies whatever decides the rows besides the method's settings: the contents of its files and models.
    fn digest(&self) -> String {
        String::new()
    }

    fn needs_english(&self) -> bool {
        false
    }

    /// What the user should know of the rows made so far.
    fn notes(&self) -> Vec<String> {
        Vec::new()
    }
}

pub fn foreign_text_warning(augmenter: &dyn Augmenter, examples: &[Example]) -> Option<String> {
    (augmenter.needs_english() && english::is_plainly_foreign(examples.iter().map(|example| example.text.as_str())))
        .then(|| "the text does not look like English, so WordNet has few synonyms for it; `synonyms` names a file of your own".into())
}

pub fn build(method: Method, settings: &MethodSettings) -> Result<Box<dyn Augmenter>> {
    Ok(match method {
        Method::None => Box::new(copy::Nothing),
        Method::Duplicate => Box::new(copy::Duplicate),
        Method::Eda => Box::new(eda::Eda::new(settings)?),
    })
}

/// The number of rows that `dose` adds to `sources` examples. Halves round up.
pub fn rows_at(sources: usize, dose: f64) -> usize {
    (sources as f64 * dose + 0.5 + 1e-9) as usize
}

impl<'a> Request<'a> {
    /// Spreads the config's dose evenly: each source gives the same number of rows, and a random few give one more.
    pub fn new(sources: &'a [&'a Example], config: &'a Config, stream: Stream) -> Self {
        let (total, count) = (rows_at(sources.len(), config["dose"]), sources.len().max(1));
        let mut counts = vec![total / count; sources.len()];
        for source in stream.child("spread").rng().permutation(sources.len()).into_iter().take(total % count) {
            counts[source] += 1;
        }
        Self { sources, counts, config, stream }
    }

    /// The source of each row, in order.
    fn picks(&self) -> impl Iterator<Item = usize> + '_ {
        self.counts.iter().enumerate().flat_map(|(source, &count)| std::iter::repeat_n(source, count))
    }

    /// The share of words to edit: searched, or else as set, or else the method's `default`.
    fn rate(&self, set: Option<f64>, default: f64) -> f64 {
        self.config.get("rate").copied().or(set).unwrap_or(default)
    }

    /// A row for each pick, made by rewriting its text, or one of a pair's two texts at random.
    fn rewrite(&self, mut rewrite: impl FnMut(&str, &mut Rng) -> (String, &'static str)) -> Vec<Row> {
        let mut rng = self.stream.rng();
        let row = |source: usize| {
            let mut example = self.sources[source].clone();
            let text = side(&mut example, &mut rng);
            let operation;
            (*text, operation) = rewrite(text, &mut rng);
            Row { source, example, operation }
        };
        self.picks().map(row).collect()
    }
}

/// The text to change.
fn side<'a>(example: &'a mut Example, rng: &mut Rng) -> &'a mut String {
    match &mut example.text_b {
        Some(text_b) if rng.below(2) == 1 => text_b,
        _ => &mut example.text,
    }
}

/// How many of `words` words an operation touches.
fn touched(rate: f64, words: usize) -> usize {
    ((rate * words as f64 + 1e-9) as usize).max(1)
}
