//! A text's sentences as a translator expects them, and a translation put back into its source's conventions.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use crate::augment::edit::in_case_of;
use crate::text::spacing;

/// A sentence's last mark and the space after it, or a line break in plain text or markup.
static BREAK: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"([.!?]+["')]*)\s+|\s*(?:\n|</?(?i:br|p)\b[^<>]*>)\s*"#).expect("a valid pattern"));
const ABBREVIATIONS: [&str; 14] =
    ["mr", "mrs", "ms", "dr", "prof", "st", "mt", "vs", "no", "jr", "sr", "inc", "co", "etc"];

pub struct Sentence<'a> {
    pub range: Range<usize>,
    /// The sentence as a person would write it: detokenised, and starting with a capital.
    pub written: String,
    text: &'a str,
    tokenised: bool,
    cased: bool,
}

/// A text's sentences, without those that have no letter to translate.
pub fn sentences(text: &str) -> Vec<Sentence<'_>> {
    let (mut ranges, mut start) = (Vec::new(), 0);
    for found in BREAK.captures_iter(text) {
        let (whole, mark) = (found.get_match(), found.get(1));
        let word =
            text[start..whole.start()].trim_end().rsplit(char::is_whitespace).next().unwrap_or_default().to_lowercase();
        let abbreviated = word.chars().count() < 2 || word.contains('.') || ABBREVIATIONS.contains(&word.as_str());
        let goes_on = text[whole.end()..].starts_with(['\'', ')', ',', '?', '.', '-']);
        if !mark.is_some_and(|mark| goes_on || mark.as_str().starts_with("..") || mark.as_str() == "." && abbreviated) {
            ranges.push(start..mark.map_or(whole.start(), |mark| mark.end()));
            start = whole.end();
        }
    }
    ranges.push(start..text.len());
    let (tokenised, cased) = (spacing::is_tokenised(text), text.contains(char::is_uppercase));
    let sentence = |range: Range<usize>| {
        let first = range.end - text[range.clone()].trim_start().len();
        let own = text[range].trim();
        let joined = if tokenised { spacing::join(own) } else { own.to_owned() };
        let written = if cased { joined } else { in_case_of("A", &joined).replace(" i ", " I ").replace(" i'", " I'") };
        own.contains(char::is_alphabetic).then(|| Sentence {
            range: first..first + own.len(),
            written,
            text,
            tokenised,
            cased,
        })
    };
    ranges.into_iter().filter_map(sentence).collect()
}

impl Sentence<'_> {
    /// `translation`, tokenised or in lower case if the source text is.
    pub fn in_its_conventions(&self, translation: &str) -> String {
        let spaced = if self.tokenised { spacing::split_like(translation, self.text) } else { translation.to_owned() };
        if self.cased { spaced } else { spaced.to_lowercase() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_text_goes_sentence_by_sentence() {
        let text = " Dr. No lives in the U.S. now.  Really?<br /><br />Yes!\n123";
        let found = sentences(text);
        assert_eq!(
            found.iter().map(|sentence| &sentence.written[..]).collect::<Vec<_>>(),
            ["Dr. No lives in the U.S. now.", "Really?", "Yes!"]
        );
        assert!(found.iter().all(|sentence| text[sentence.range.clone()] == sentence.written));
    }

    #[test]
    fn a_translation_takes_its_sources_conventions() {
        let found = sentences("it 's good , i think");
        assert_eq!(found[0].written, "It's good, I think");
        assert_eq!(found[0].in_its_conventions("I'd say it isn't bad, really."), "i 'd say it is n't bad , really .");
    }

    #[test]
    fn arbitrary_text_is_cut_into_spans_in_order() {
        let mut rng = crate::stats::random::Stream::new(1).rng();
        for _ in 0..5000 {
            let text = crate::augment::eda::tests::arbitrary_text(&mut rng);
            let found = sentences(&text);
            assert!(found.windows(2).all(|pair| pair[0].range.end <= pair[1].range.start), "{text:?}");
            assert!(
                found
                    .iter()
                    .all(|sentence| !sentence.in_its_conventions(&text[sentence.range.clone()]).trim().is_empty()),
                "{text:?}"
            );
        }
    }
}
