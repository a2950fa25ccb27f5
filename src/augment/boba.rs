//! EDA as BoBA adapts it to long contexts: every operation in one row, each with a chance for every word.

use std::ops::Range;

use super::augmenter::{Augmenter, Definition, needs_model};
#[cfg(feature = "train")]
use super::back_translation::BackTranslation;
use super::eda::{Draw, Eda, Scanned, Synonym, delete};
use super::edit::{Draft, Edit, in_case_of};
use super::request::{Request, Sink};
use crate::data::Example;
use crate::stats::random::Rng;
use crate::study::MethodSettings;
use crate::system::error::Result;
use crate::system::stop::Stop;

pub const DEFINITION: Definition = Definition {
    settings: &[
        "beta",
        "gamma",
        "insertion",
        "deletion",
        "back_translation",
        "pos",
        "synonyms",
        "forward",
        "backward",
        "pivot",
        "candidates",
        "sample",
        "protect",
        "protect_pattern",
    ],
    describe: |_| "synonyms and swaps with a chance for every word, as in BoBA".into(),
    build: |settings, device| Ok(Box::new(EveryWord::new(settings, device)?)),
    ..Definition::DEFAULT
};

/// The rate that Wei and Zou recommend, for beta and gamma.
const DEFAULT_RATE: f64 = 0.1;

struct EveryWord {
    eda: Eda,
    settings: MethodSettings,
    #[cfg(feature = "train")]
    translator: Option<BackTranslation>,
}

impl EveryWord {
    #[cfg_attr(not(feature = "train"), allow(unused_variables))]
    fn new(settings: &MethodSettings, device: &str) -> Result<Self> {
        let translates = settings.back_translation.is_some_and(|chance| chance > 0.0);
        if translates && !cfg!(feature = "train") {
            return Err(needs_model("back_translation"));
        }
        Ok(Self {
            eda: Eda::new(settings)?,
            settings: settings.clone(),
            #[cfg(feature = "train")]
            translator: translates.then(|| BackTranslation::new(settings, device)).transpose()?,
        })
    }

    fn translator(&self) -> Option<&dyn Augmenter> {
        #[cfg(feature = "train")]
        return self.translator.as_ref().map(|translator| translator as &dyn Augmenter);
        #[cfg(not(feature = "train"))]
        None
    }

    /// Replaces each word that is not a stop word with the chance `beta`, and with the chance `insertion` puts one of
    /// its synonyms before a word of its sentence.
    fn synonyms(&self, scanned: &Scanned, (beta, insertion): (f64, f64), rng: &mut Rng) -> Vec<Edit> {
        let (text, sentences, mut edits) = (&scanned.draft.text, sentences(scanned), Vec::new());
        for Synonym { range, text: synonym, is_allowed } in self.eda.draw_synonyms(scanned, usize::MAX, rng, Draw::Any)
        {
            let before = edits.len();
            if rng.unit() < insertion {
                let own = sentences[sentences.partition_point(|words| words[0].start <= range.start) - 1];
                let at = own[rng.below(own.len())].start;
                edits.push(Edit { range: at..at, text: format!("{synonym} ") });
            }
            if rng.unit() < beta {
                edits.push(Edit { text: in_case_of(&text[range.clone()], &synonym), range });
            }
            if !is_allowed {
                edits.truncate(before);
            }
        }
        self.eda.with_articles(scanned, edits)
    }
}

/// The editable words of each sentence or line.
fn sentences(Scanned { draft, words, .. }: &Scanned) -> Vec<&[Range<usize>]> {
    let ends = |gap: &str| {
        gap.contains('\n')
            || gap
                .split_whitespace()
                .any(|marks| marks.trim_end_matches(['"', '\'', ')', '”']).ends_with(['.', '!', '?']))
    };
    words.chunk_by(|a, b| !ends(&draft.text[a.end..b.start])).collect()
}

/// Swaps each word, with the chance `gamma`, with another of its sentence.
fn swaps(scanned: &Scanned, gamma: f64, rng: &mut Rng) -> Vec<Edit> {
    let mut edits = Vec::new();
    for words in sentences(scanned).into_iter().filter(|words| words.len() > 1) {
        let mut order = words.to_vec();
        for first in 0..words.len() {
            if rng.unit() < gamma {
                order.swap(first, (first + 1 + rng.below(words.len() - 1)) % words.len());
            }
        }
        let moved = words.iter().zip(order).filter(|(place, word)| *place != word);
        edits.extend(
            moved.map(|(place, word)| Edit { range: place.clone(), text: scanned.draft.text[word].to_owned() }),
        );
    }
    edits
}

impl Augmenter for EveryWord {
    fn prepare(&self, sources: &[&Example], stop: &Stop) -> Result<()> {
        self.translator().map_or(Ok(()), |translator| translator.prepare(sources, stop))
    }

    fn make(&self, request: &Request<'_>, sink: Sink<'_>) -> Result<()> {
        let MethodSettings { beta, gamma, insertion, deletion, back_translation, .. } = self.settings;
        let [beta, gamma] =
            [("beta", beta), ("gamma", gamma)].map(|(name, set)| request.setting(name, set, DEFAULT_RATE));
        let [insertion, deletion, translated] =
            [("insertion", insertion), ("deletion", deletion), ("back_translation", back_translation)]
                .map(|(name, set)| request.setting(name, set, 0.0));
        if translated > 0.0 && self.translator().is_none() {
            return Err(crate::Error::input("`back_translation` is searched, but no translator was loaded")
                .help("give it a fixed value"));
        }
        if translated > 0.0 {
            self.prepare(request.sources, &request.stop)?;
        }
        request.rewrite(sink, |draft: &mut Draft, rng| {
            #[cfg(feature = "train")]
            if let Some(translator) = self.translator.as_ref().filter(|_| translated > 0.0) {
                draft.edit(translator.edits(draft, 0).into_iter().filter(|_| rng.unit() < translated).collect());
            }
            if beta + insertion > 0.0 {
                draft.edit(self.synonyms(&self.eda.scan(draft), (beta, insertion), rng));
            }
            draft.edit(swaps(&self.eda.scan(draft), gamma, rng));
            if deletion > 0.0 {
                draft.edit(delete(&draft.text, &self.eda.scan(draft).words, deletion, rng));
            }
            Ok("boba")
        })
    }

    fn digest(&self) -> String {
        self.eda.digest() + &self.translator().map(Augmenter::digest).unwrap_or_default()
    }

    fn is_slow(&self) -> bool {
        self.translator().is_some()
    }

    fn needs_english(&self) -> bool {
        self.eda.needs_english() || self.translator().is_some_and(Augmenter::needs_english)
    }

    fn notes(&self, request: &Request<'_>) -> Vec<String> {
        self.translator().map(|translator| translator.notes(request)).unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::Label;
    use crate::stats::random::Stream;

    fn rows(text: &str, rates: [(&str, f64); 2]) -> Vec<String> {
        let example = Example::new(text.into(), None, Label::Unknown);
        let config = rates.into_iter().chain([("dose", 1000.0)]).map(|(name, rate)| (name.to_owned(), rate)).collect();
        let rows = EveryWord::new(&MethodSettings::default(), "cpu").unwrap().rows(&Request::new(
            &[&example],
            &[0],
            &[],
            &config,
            Stream::new(1),
        ));
        rows.unwrap().into_iter().map(|row| row.example.text).collect()
    }

    #[test]
    fn beta_is_each_words_chance_and_stop_words_stay() {
        let rows = rows("She bought the car.", [("beta", 0.3), ("gamma", 0.0)]);
        for word in ["bought", "the car."] {
            assert!((255..345).contains(&rows.iter().filter(|row| !row.contains(word)).count()), "{word}");
        }
        assert!(rows.iter().all(|row| row.starts_with("She ") && row.contains(" the ")));
    }

    #[test]
    fn gamma_is_each_words_chance_and_a_word_stays_in_its_sentence() {
        let rows = rows("aa bb. cc dd", [("beta", 0.0), ("gamma", 0.2)]);
        assert!(rows.iter().all(|row| ["aa bb. ", "bb aa. "].contains(&&row[..7])));
        // Swapped once and not twice: 2 * 0.2 * 0.8.
        assert!((275..365).contains(&rows.iter().filter(|row| row.ends_with("dd cc")).count()));
    }
}
