//! An Easier Data Augmentation (Karimi et al. 2021): punctuation marks, put before random words.

use super::edit::Edit;
use super::words::{Scanner, editable};
use super::{Augmenter, Request, Row, touched};
use crate::study::MethodSettings;
use crate::system::error::Result;

const MARKS: [&str; 6] = [". ", "; ", "? ", ": ", "! ", ", "];
/// A text gets from one mark up to this share of its words.
const DEFAULT_RATE: f64 = 1.0 / 3.0;

pub struct Aeda {
    scanner: Scanner,
    rate: Option<f64>,
}

impl Aeda {
    pub fn new(settings: &MethodSettings) -> Result<Self> {
        Ok(Self { scanner: Scanner::new(settings)?, rate: settings.rate })
    }
}

impl Augmenter for Aeda {
    fn rows(&self, request: &Request<'_>) -> Result<Vec<Row>> {
        let rate = request.setting("rate", self.rate, DEFAULT_RATE);
        request.rewrite(|draft, rng| {
            let mut words = editable(&self.scanner.tokens(draft));
            rng.shuffle(&mut words);
            words.truncate(1 + rng.below(touched(rate, words.len())));
            let marks = words
                .into_iter()
                .map(|word| Edit { range: word.start..word.start, text: MARKS[rng.below(MARKS.len())].into() });
            draft.edit(marks.collect());
            Ok("aeda")
        })
    }
}
