//! Where a text's words are, and which of them may be edited.

use std::ops::Range;

use regex::Regex;

use super::edit::Draft;
use crate::study::MethodSettings;
use crate::system::error::{Error, Result};
use crate::text::segments::{is_unspaced, segments};
use crate::text::spacing::{BRACKETS, CLITICS};

/// Markup, addresses, handles and character entities.
const ALWAYS_PROTECTED: &str = r"</?[A-Za-z][^<>]*>|(?i:https?://|www\.)[^\s<>]+|[\w.+-]*@\w[\w.-]*|&#?\w+;";
/// Slots to fill in, as in `{name}`, `{{ order }}` and `%(count)d`, and marked spans, as in `[home](place)`,
/// `[home]{"entity": "place"}` and `[place : home]`.
const SLOTS: &str =
    r"\{\{[^{}]*\}\}|\{[^{}\n]{0,60}\}|%\(\w+\)[a-z]|\[[^\[\]]*\](?:\([^()]*\)|\{[^{}]*\})|\[\w+ : [^\[\]]*\]";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Word,
    Punctuation,
    Protected,
}

#[derive(Debug, Clone)]
pub struct Token {
    pub range: Range<usize>,
    pub kind: Kind,
}

/// Finds tokens. A word keeps its inner punctuation and its symbols, as in `O'Neil's` and `$4.50`.
pub struct Scanner {
    always: Regex,
    slots: Regex,
    /// From the settings `protect` and `protect_pattern`.
    users: Vec<Regex>,
}

fn is_punctuation(c: char) -> bool {
    c.is_ascii_punctuation() && !"$%#&+".contains(c) || "‘’“”„«»‹›…–—¿¡。，、！？：；（）「」".contains(c)
}

impl Scanner {
    pub fn new(settings: &MethodSettings) -> Result<Self> {
        let compile = |pattern: &str| {
            Regex::new(pattern).map_err(|error| {
                Error::input(format!("a pattern to protect is not valid: {error}")).help("mend the regular expression")
            })
        };
        let phrases = settings.protect.iter().filter(|phrase| !phrase.trim().is_empty()).map(|phrase| {
            let edge = |letter: bool| if letter { r"\b" } else { "" };
            let (phrase, is_spaced_letter) = (phrase.trim(), |c: char| c.is_alphanumeric() && c < '\u{2e80}');
            let words: Vec<String> = phrase.split_whitespace().map(regex::escape).collect();
            format!(
                r"(?i){}{}{}",
                edge(phrase.starts_with(is_spaced_letter)),
                words.join(r"\s+"),
                edge(phrase.ends_with(is_spaced_letter))
            )
        });
        let users = phrases
            .chain(settings.protect_pattern.iter().cloned())
            .map(|pattern| compile(&pattern))
            .collect::<Result<_>>()?;
        Ok(Self { always: compile(ALWAYS_PROTECTED)?, slots: compile(SLOTS)?, users })
    }

    /// The protected spans, in order and without overlaps. Each is widened to the spaces around it, unless it is an
    /// HTML tag.
    fn protected(&self, Draft { text, kept }: &Draft, is_thorough: bool) -> Vec<Range<usize>> {
        let could_match =
            text.contains(['<', '@', '&']) || text.contains("://") || text.contains("w.") || text.contains("W.");
        let patterns =
            self.users.iter().chain(could_match.then_some(&self.always)).chain(is_thorough.then_some(&self.slots));
        let widen = |span: Range<usize>| {
            if text[span.clone()].starts_with('<') && text[span.clone()].ends_with('>') {
                return span;
            }
            let attached = |c: char| !c.is_whitespace() && c != '<' && c != '>' && !(is_thorough && is_unspaced(c));
            text[..span.start].trim_end_matches(attached).len()
                ..text.len() - text[span.end..].trim_start_matches(attached).len()
        };
        let found = patterns.flat_map(|pattern| pattern.find_iter(text)).map(|found| found.range());
        let mut spans: Vec<Range<usize>> =
            found.chain(kept.iter().cloned()).filter(|span| !span.is_empty()).map(widen).collect();
        spans.sort_by_key(|span| span.start);
        spans.dedup_by(|next, kept| {
            let overlaps = next.start < kept.end;
            kept.end = if overlaps { kept.end.max(next.end) } else { kept.end };
            overlaps
        });
        spans
    }

    /// Whether `rewritten` still has everything that is protected in `source`, in any case.
    #[cfg(feature = "train")]
    pub fn keeps_protected(&self, source: &str, rewritten: &str) -> bool {
        let (mut found, rewritten) = (
            self.users.iter().chain([&self.always, &self.slots]).flat_map(|pattern| pattern.find_iter(source)),
            rewritten.to_lowercase(),
        );
        found.all(|span| rewritten.contains(&span.as_str().to_lowercase()))
    }

    /// Whether a text has slots, or words without spaces between them.
    pub fn needs_thorough_scan(&self, text: &str) -> bool {
        !text.is_ascii() && text.contains(is_unspaced) || text.contains(['{', '[', '%']) && self.slots.is_match(text)
    }

    pub fn tokens(&self, draft: &Draft) -> Vec<Token> {
        self.scan(draft, self.needs_thorough_scan(&draft.text))
    }

    /// Only a thorough scan protects slots, and finds the words of scripts that have no spaces.
    pub fn scan(&self, draft: &Draft, is_thorough: bool) -> Vec<Token> {
        let text = &draft.text;
        let (mut tokens, mut done) = (Vec::with_capacity(text.len() / 4), 0);
        for span in self.protected(draft, is_thorough) {
            split(text, done..span.start, is_thorough, &mut tokens);
            done = span.end;
            tokens.push(Token { range: span, kind: Kind::Protected });
        }
        split(text, done..text.len(), is_thorough, &mut tokens);
        tokens
    }
}

/// Adds the tokens of a range that has nothing protected.
fn split(text: &str, free: Range<usize>, is_thorough: bool, tokens: &mut Vec<Token>) {
    for chunk in text[free].split_whitespace() {
        let start = chunk.as_ptr() as usize - text.as_ptr() as usize;
        let mut push = |range: Range<usize>, kind| {
            if !range.is_empty() {
                tokens.push(Token { range: start + range.start..start + range.end, kind });
            }
        };
        let among = |list: &[&str]| list.iter().any(|known| chunk.eq_ignore_ascii_case(known));
        if !chunk.contains(char::is_alphanumeric) || among(&BRACKETS.map(|(name, _)| name)) {
            push(0..chunk.len(), Kind::Punctuation);
        } else if is_thorough && chunk.contains(is_unspaced) {
            for range in segments(chunk) {
                let is_word = chunk[range.clone()].contains(char::is_alphanumeric);
                push(range, if is_word { Kind::Word } else { Kind::Punctuation });
            }
        } else if among(&CLITICS) {
            push(0..chunk.len(), Kind::Word);
        } else {
            // A sign or a point before a digit is part of the number.
            let lead = &chunk[..chunk.len() - chunk.trim_start_matches(is_punctuation).len()];
            let numeric = chunk[lead.len()..].starts_with(|c: char| c.is_ascii_digit());
            let first = lead.len() - usize::from(numeric && lead.ends_with(['-', '.']));
            let end = chunk.trim_end_matches(is_punctuation).len();
            push(0..first, Kind::Punctuation);
            push(first..end, Kind::Word);
            push(end..chunk.len(), Kind::Punctuation);
        }
    }
}

/// How many of a text's `words` an operation edits at this rate. It is always at least one.
pub fn words_to_edit(rate: f64, words: usize) -> usize {
    ((rate * words as f64 + 1e-9) as usize).max(1)
}

/// The ranges of the words that may be edited.
pub fn editable(tokens: &[Token]) -> Vec<Range<usize>> {
    tokens.iter().filter(|token| token.kind == Kind::Word).map(|token| token.range.clone()).collect()
}
