//! The schemes in which files mark entities. All are rewritten as BIO, so that the same entities give the same tags.

use crate::stats::entities::{self, Position, are_entity_tags, bio, parse};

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
