//! The schemes in which files mark entities. All are rewritten as BIO, so that the same entities give the same tags.

use std::collections::HashSet;

use super::formats::Grid;
use crate::stats::entities::{self, Position, are_entity_tags, bio, parse};
use crate::text::quoting::in_shell;

/// A tag such as `LOC-B`, `B_LOC`, `b-loc` or `o`, as it is usually written.
pub fn respelt(tag: &str) -> String {
    let tag = if tag.contains(char::is_uppercase) { tag.into() } else { tag.to_uppercase() };
    let parts = [tag.split_once(['-', '_']), tag.rsplit_once(['-', '_']).map(|(kind, letter)| (letter, kind))];
    let mut spellings = parts.into_iter().flatten().map(|(letter, kind)| format!("{}-{kind}", letter.to_uppercase()));
    spellings.find(|spelling| parse(spelling).is_some()).unwrap_or_else(|| tag.clone())
}

/// Whether `tags` mark entities, in any of those spellings.
pub fn mark_entities<'a>(tags: impl Iterator<Item = &'a str>) -> bool {
    are_entity_tags(Vec::from_iter(tags.map(respelt)).iter().map(String::as_str))
}

/// Of the `columns` whose tags mark entities, the one to read, with a note that offers another. That is the last, as in
/// CoNLL-2003, unless an earlier one has more entities of the same types: the last then holds those inside others.
pub fn choose_column<S: AsRef<str>>(
    grid: &Grid,
    columns: impl Iterator<Item = (usize, Vec<S>)>,
) -> Option<(usize, Option<String>)> {
    let kind = |tag: &S| Some(parse(&respelt(tag.as_ref()))?.1.to_owned());
    let columns = columns.filter(|(_, tags)| mark_entities(tags.iter().map(S::as_ref)));
    let kinds: Vec<(usize, Vec<String>)> =
        columns.map(|(at, tags)| (at, tags.iter().filter_map(kind).collect())).collect();
    let last: HashSet<&String> = kinds.last()?.1.iter().collect();
    let alike = kinds.iter().filter(|(_, own)| own.iter().any(|kind| last.contains(kind)));
    let chosen = alike.max_by_key(|(_, own)| own.len())?.0;
    let other = kinds.iter().rfind(|(at, _)| *at != chosen).map(|(at, _)| in_shell(&grid.name(*at)));
    Some((chosen, other.map(|name| format!("another column has tags of entities too; --label {name} reads it"))))
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Scheme {
    /// Tags that mark no entities, such as parts of speech.
    Plain,
    /// `O`, or a bare type such as `LOC`. A run of one type is one entity.
    Io,
    /// An entity starts with `I`. `B` only separates it from an entity of the same type just before it.
    Iob1,
    Bio,
    Bioes,
}

impl Scheme {
    /// The scheme of a file with these sentences.
    pub fn of<'a>(sentences: impl Iterator<Item = &'a Vec<String>> + Clone) -> Self {
        let tags = || sentences.clone().flatten().map(String::as_str);
        if !are_entity_tags(tags()) && !tags().all(|tag| parse(tag).is_some()) {
            return if tags().filter(|tag| *tag == "O").count() * 2 > tags().count() { Self::Io } else { Self::Plain };
        }
        let begins_after_other = |tags: &Vec<String>| {
            let kind_before = |word: usize| Some(parse(&tags[word.checked_sub(1)?])?.1);
            (0..tags.len()).any(
                |word| matches!(parse(&tags[word]), Some((Position::Begin, kind)) if kind_before(word) != Some(kind)),
            )
        };
        if tags().any(|tag| matches!(parse(tag), Some((Position::End | Position::Single, _)))) {
            Self::Bioes
        } else if sentences.clone().any(begins_after_other) {
            Self::Bio
        } else {
            Self::Iob1
        }
    }

    pub fn describe(self) -> &'static str {
        match self {
            Self::Plain => "plain tags",
            Self::Io => "IO tags",
            Self::Iob1 => "IOB1 tags",
            Self::Bio => "BIO tags",
            Self::Bioes => "BIOES tags",
        }
    }

    /// A sentence's tags as BIO, or why it cannot be used. Each repair is reported with the index of its word.
    pub fn to_bio(
        self,
        tags: Vec<String>,
        mut repaired: impl FnMut(&'static str, usize),
    ) -> Result<Vec<String>, &'static str> {
        let parsed: Vec<Option<(Position, &str)>> = match self {
            Self::Plain => return Ok(tags),
            Self::Io => tags.iter().map(|tag| parse(tag).or((tag != "O").then_some((Position::Inside, tag)))).collect(),
            _ if tags.iter().any(|tag| tag != "O" && parse(tag).is_none()) => {
                return Err("with a tag that is neither O nor like B-TYPE");
            }
            _ => tags.iter().map(|tag| parse(tag)).collect(),
        };
        let found = entities::entities(parsed.iter().copied());
        for entity in found.iter().filter(|_| matches!(self, Self::Bio | Self::Bioes)) {
            let is = |word: usize, own: Position| {
                parsed[word].is_some_and(|(found, _)| found == own || found == Position::Single)
            };
            if !is(entity.words.start, Position::Begin) {
                repaired("that had no B tag, by starting it at its first word", entity.words.start);
            } else if self == Self::Bioes && !is(entity.words.end - 1, Position::End) {
                repaired("that had no E tag, by ending it at its last word", entity.words.end - 1);
            }
        }
        Ok(bio(tags.len(), &found))
    }
}
