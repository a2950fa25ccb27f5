//! Where EDA's synonyms come from.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use crate::augment::english::{self, Tag};
use crate::augment::words::{Kind, Token};
use crate::stats::random::Rng;
use crate::study::MethodSettings;
use crate::system::disk;
use crate::system::error::{Error, Result};
use crate::system::hash;
use crate::text::encoding;

pub enum Synonyms {
    /// WordNet's, of the word's part of speech in its sentence, and inflected as the word is.
    Tagged,
    /// WordNet's, of any part of speech and in their base form, as in the original EDA.
    Untagged,
    /// Those of a user's file, looked up by the word in lower case.
    Listed(BTreeMap<String, Vec<String>>),
}

impl Synonyms {
    pub fn new(settings: &MethodSettings) -> Result<Self> {
        match &settings.synonyms {
            Some(path) => read(path).map(Self::Listed),
            None if settings.pos == Some(false) => Ok(Self::Untagged),
            None => Ok(Self::Tagged),
        }
    }

    /// A tag for each token, or none at all if they are not needed.
    pub fn tags(&self, text: &str, tokens: &[Token]) -> Vec<Tag> {
        if matches!(self, Self::Tagged) { english::tag(text, tokens) } else { Vec::new() }
    }

    /// A random synonym of `word`, which is in lower case.
    pub fn draw(&self, word: &str, tag: Option<Tag>, rng: &mut Rng) -> Option<String> {
        match self {
            Self::Tagged => english::draw_synonym(word, tag?, rng),
            Self::Untagged => rng.choose(&english::all_synonyms(word)).map(|synonym| synonym.to_lowercase()),
            Self::Listed(groups) => rng.choose(groups.get(word)?).cloned(),
        }
    }

    /// In text without spaces, moves the boundaries that fall inside a word of the user's to that word's two ends. The
    /// segmenter may not know the word, or may have read its first letter with the word before.
    pub fn keep_listed_words_whole(&self, text: &str, tokens: &[Token]) -> Vec<Token> {
        const MOST_BYTES: usize = 60;
        let Self::Listed(groups) = self else { return tokens.to_vec() };
        let mut recut = Vec::new();
        for run in tokens.chunk_by(|a, b| a.kind == Kind::Word && b.kind == Kind::Word && a.range.end == b.range.start)
        {
            let mut cuts: BTreeSet<usize> = run.iter().flat_map(|token| [token.range.start, token.range.end]).collect();
            let (mut start, last) = (run[0].range.start, run[run.len() - 1].range.end);
            while start < last {
                let is_listed = |&end: &usize| text.get(start..end).is_some_and(|word| groups.contains_key(word));
                let end = (start + 1..=last.min(start + MOST_BYTES)).rev().find(is_listed).unwrap_or(start + 1);
                let inner: Vec<usize> = cuts.range(start + 1..end).copied().collect();
                if !inner.is_empty() {
                    inner.iter().for_each(|cut| _ = cuts.remove(cut));
                    cuts.extend([start, end]);
                }
                start = end;
            }
            let ranges = cuts.iter().zip(cuts.iter().skip(1));
            recut.extend(ranges.map(|(&start, &end)| Token { range: start..end, kind: run[0].kind }));
        }
        recut
    }

    pub fn digest(&self) -> String {
        let Self::Listed(groups) = self else { return String::new() };
        hash::digest(groups.iter().map(|(word, others)| format!("{word}\t{}", others.join("\t"))))
    }

    pub fn is_english(&self) -> bool {
        !matches!(self, Self::Listed(_))
    }
}

fn read(path: &Path) -> Result<BTreeMap<String, Vec<String>>> {
    let (text, _) = encoding::decode(disk::read(path)?, None).map_err(|error| error.at(path.display()))?;
    let help = "put a group of synonyms on each line, separated by commas or tabs";
    let mut groups: BTreeMap<String, Vec<String>> = BTreeMap::new();
    for (line, number) in text.replace("\r\n", "\n").split(['\n', '\r']).zip(1..) {
        let words = line.split([',', '\t', ';']).map(|word| word.trim().trim_matches('"').replace('_', " "));
        let words: Vec<String> = words.filter(|word| !word.trim().is_empty()).collect();
        if line.starts_with('#') {
            continue;
        }
        if words.len() == 1 {
            return Err(Error::input(format!(
                "{}, line {number}: a group of synonyms needs at least two words",
                path.display()
            ))
            .help(help));
        }
        for word in words.iter().map(|word| word.to_lowercase()) {
            let others = groups.entry(word.clone()).or_default();
            others.extend(words.iter().filter(|other| other.to_lowercase() != word).cloned());
            others.sort();
            others.dedup();
        }
    }
    if groups.is_empty() {
        Err(Error::input(format!("{} holds no synonyms", path.display())).help(help))
    } else {
        Ok(groups)
    }
}
