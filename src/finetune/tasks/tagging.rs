//! Tagging: a tag for each word of a sentence. A word is tagged at its first token, and a long sentence is read in
//! several windows.

use std::path::Path;
use std::sync::Arc;

use crate::data::Example;
use crate::finetune::task::{Item, Task};
use crate::models::{Batch, Classifier, Model, Tokens, WordWindow};
use crate::nn::{Engine, Parameters, Targets};
use crate::study::{Answering, Config};
use crate::system::error::{Error, Result};
use crate::train::Target;

#[derive(Clone)]
pub struct Tagging {
    classifier: Arc<Classifier>,
    /// The name of each tag.
    pub names: Arc<[String]>,
    /// The weight of each tag in the loss, unless they are all the same.
    weights: Option<Vec<f32>>,
}

impl Tagging {
    fn of(classifier: Classifier, names: Vec<String>) -> Self {
        Self { classifier: Arc::new(classifier), names: names.into(), weights: None }
    }
}

fn tags_of(items: &[Item<'_, (WordWindow, Vec<u32>)>]) -> Vec<u32> {
    items.iter().flat_map(|item| &item.input.1).copied().collect()
}

impl Task for Tagging {
    /// A window, and for training the tags of its words.
    type Input = (WordWindow, Vec<u32>);
    type Output = Vec<u32>;
    type Prediction = Vec<u32>;

    fn new(model: &Model, classes: &[String], _: Answering) -> Result<Self> {
        Ok(Self::of(model.tagger(classes.len())?, classes.to_vec()))
    }

    fn fine_tuned(model: &Model, _: Answering) -> Result<Self> {
        model.fine_tuned().map(|(classifier, names)| Self::of(classifier, names))
    }

    fn parameters(&self) -> &Parameters {
        &self.classifier.parameters
    }

    fn inputs(&self, model: &Model, examples: &[&Example], for_training: bool) -> Result<Vec<Vec<Self::Input>>> {
        let windows = |example: &&Example| {
            let words: Vec<&str> = example.text.split(' ').collect();
            let tags = example.tags.as_deref().filter(|_| for_training).unwrap_or_default();
            if for_training && tags.len() != words.len() {
                return Err(Error::input(format!("the row {:?} does not have a tag for each word", example.text))
                    .help("use a method that keeps tags, such as mention, lwtr or eda"));
            }
            let mut tags = tags.iter().copied();
            let with_tags = |window: WordWindow| {
                let own = tags.by_ref().take(window.starts.len()).collect();
                (window, own)
            };
            Ok(model.tokenize_words(&words)?.into_iter().map(with_tags).collect())
        };
        examples.iter().map(windows).collect()
    }

    fn tokens((window, _): &Self::Input) -> &Tokens {
        &window.tokens
    }

    fn adapted(&self, items: &[Item<'_, Self::Input>], config: &Config) -> Self {
        let mut counts = vec![0.0_f32; self.names.len()];
        tags_of(items).into_iter().for_each(|tag| counts[tag as usize] += 1.0);
        let weights = config.get("class_weights").map(|_| counts.iter().map(|count| count.max(1.0).recip()).collect());
        Self { weights, ..self.clone() }
    }

    /// As in `transformers`, a batch's loss is the mean over its words.
    fn add_loss(
        &self,
        engine: &mut impl Engine,
        part: &[Item<'_, Self::Input>],
        batch: &[Item<'_, Self::Input>],
    ) -> Result<()> {
        let (windows, rows) = Batch::of_words(part.iter().map(|item| &item.input.0));
        let (output, all_tags) = (self.classifier.tag(engine, &windows, &rows)?, tags_of(batch));
        match &self.weights {
            Some(weights) => engine.add_weighted_loss(&output, &tags_of(part), weights, &all_tags),
            None => engine.add_loss(&output, &Targets::Classes(tags_of(part)), (all_tags.len() as f32).recip()),
        }
    }

    fn outputs(&self, engine: &mut impl Engine, inputs: &[&Self::Input]) -> Result<Option<Vec<Vec<u32>>>> {
        let (windows, rows) = Batch::of_words(inputs.iter().map(|(window, _)| window));
        let output = self.classifier.tag(engine, &windows, &rows)?;
        let logits = engine.read(&output)?;
        let best =
            |own: &[f32]| (1..own.len()).fold(0, |best, tag| if own[tag] > own[best] { tag } else { best }) as u32;
        let mut tags = logits.chunks(self.names.len()).map(best);
        let each = || inputs.iter().map(|(window, _)| tags.by_ref().take(window.starts.len()).collect()).collect();
        Ok(logits.iter().all(|logit| logit.is_finite()).then(each))
    }

    fn predict(&self, _: &Example, _: &[Self::Input], outputs: &[Vec<u32>]) -> Vec<u32> {
        outputs.concat()
    }

    fn target(_: &Example, tags: Vec<u32>) -> Target {
        Target::Tags(tags.into_iter().map(|tag| tag as usize).collect())
    }

    fn export(&self, model: &Model, engine: &impl Engine, folder: &Path) -> Result<()> {
        model.export(&self.classifier, engine, &self.names, (1.0, 0.0), folder)
    }
}
