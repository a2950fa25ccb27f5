//! Asks the masked language model for replacements, and remembers its answers.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Mutex;

use crate::augment::augmenter::Augmenter;
use crate::augment::edit::{Edit, in_case_of};
use crate::augment::english::{is_english, is_offensive, is_stop_word, refit_articles};
use crate::augment::request::{Request, Sink};
use crate::augment::words::{Scanner, editable, words_to_edit};
use crate::models::MaskedModel;
use crate::nn::Device;
use crate::study::MethodSettings;
use crate::system::error::Result;
use crate::system::threads::locked;

const DEFAULT_MODEL: &str = "distilbert/distilbert-base-uncased";
const DEFAULT_RATE: f64 = 0.1;
/// A replacement is drawn evenly from this many of the likeliest other words.
const CHOICES: usize = 5;
/// The bytes of context on each side of a word.
const CONTEXT: usize = 150;

/// The part of a text that the model reads, and the word's range within that part.
type Window = (String, Range<usize>);

pub struct Contextual {
    model: MaskedModel,
    scanner: Scanner,
    rate: Option<f64>,
    has_default_model: bool,
    /// The model's answers so far. Trials with other seeds ask about the same words again.
    known: Mutex<HashMap<Window, Vec<String>>>,
}

impl Contextual {
    pub fn new(settings: &MethodSettings, device: &str) -> Result<Self> {
        let (scanner, id) = (Scanner::new(settings)?, settings.masked_model.as_deref().unwrap_or(DEFAULT_MODEL));
        let model = MaskedModel::load(id, Device::select(device)?[0])?;
        Ok(Self {
            model,
            scanner,
            rate: settings.rate,
            has_default_model: id == DEFAULT_MODEL,
            known: Mutex::default(),
        })
    }

    fn choices(&self, text: &str, word: &Range<usize>) -> Result<Vec<String>> {
        let (from, to) = (
            text.floor_char_boundary(word.start.saturating_sub(CONTEXT)),
            text.floor_char_boundary(word.end + CONTEXT),
        );
        let (key, known) = ((text[from..to].to_owned(), word.start - from..word.end - from), || locked(&self.known));
        if let Some(choices) = known().get(&key) {
            return Ok(choices.clone());
        }
        let mut choices = vec![text[word.clone()].to_lowercase()];
        choices.extend(
            self.model.fill(&text[from..word.start], &text[word.end..to])?.iter().map(|choice| choice.to_lowercase()),
        );
        let choices: Vec<String> = crate::stats::order::distinct(choices).into_iter().skip(1).take(CHOICES).collect();
        known().insert(key, choices.clone());
        Ok(choices)
    }
}

impl Augmenter for Contextual {
    fn make(&self, request: &Request<'_>, sink: Sink<'_>) -> Result<()> {
        let rate = request.setting("rate", self.rate, DEFAULT_RATE);
        request.rewrite(sink, |draft, rng| {
            let (text, all_words) = (&draft.text, editable(&self.scanner.tokens(draft)));
            let (mut words, is_english) = (all_words.clone(), self.has_default_model || is_english(text));
            let count = words_to_edit(rate, words.len());
            words.retain(|word| {
                text[word.clone()].chars().all(char::is_alphabetic)
                    && !(is_english && is_stop_word(&text[word.clone()].to_lowercase()))
            });
            rng.shuffle(&mut words);
            let mut edits = Vec::new();
            for range in words.into_iter().take(count) {
                edits.extend(
                    rng.choose(&self.choices(text, &range)?)
                        .map(|choice| Edit { text: in_case_of(&text[range.clone()], choice), range }),
                );
            }
            edits.retain(|edit| !is_offensive(&edit.text));
            if is_english {
                edits.extend(refit_articles(text, &all_words, &edits));
            }
            draft.edit(edits);
            Ok("contextual")
        })
    }

    fn needs_english(&self) -> bool {
        self.has_default_model
    }

    fn digest(&self) -> String {
        self.model.digest().to_owned()
    }
}
