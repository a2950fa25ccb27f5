//! An Easier Data Augmentation (Karimi et al. 2021): punctuation marks, put before random words.

use super::augmenter::{Augmenter, Definition};
use super::edit::Edit;
use super::request::{Request, Sink};
use super::words::{Scanner, editable, words_to_edit};
use crate::system::error::Result;

pub const DEFINITION: Definition = Definition {
    settings: &["rate", "protect", "protect_pattern"],
    describe: |_| "inserted punctuation (Karimi et al., 2021)".into(),
    build: |settings, _| Ok(Box::new(Aeda { scanner: Scanner::new(settings)?, rate: settings.rate })),
    ..Definition::DEFAULT
};

const MARKS: [&str; 6] = [". ", "; ", "? ", ": ", "! ", ", "];
/// A text gets at least one mark, and at most one for this share of its words.
const DEFAULT_RATE: f64 = 1.0 / 3.0;

struct Aeda {
    scanner: Scanner,
    rate: Option<f64>,
}

impl Augmenter for Aeda {
    fn make(&self, request: &Request<'_>, sink: Sink<'_>) -> Result<()> {
        let rate = request.setting("rate", self.rate, DEFAULT_RATE);
        request.rewrite(sink, |draft, rng| {
            let mut words = editable(&self.scanner.tokens(draft));
            rng.shuffle(&mut words);
            words.truncate(1 + rng.below(words_to_edit(rate, words.len())));
            let marks = words
                .into_iter()
                .map(|word| Edit { range: word.start..word.start, text: MARKS[rng.below(MARKS.len())].into() });
            draft.edit(marks.collect());
            Ok("aeda")
        })
    }
}
