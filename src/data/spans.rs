//! Entities that are given by their offsets, as doccano, Label Studio, Prodigy, spaCy, GLiNER and SpERT give them.

use std::cmp::Reverse;
use std::ops::Range;

use serde_json::Value;

use super::formats::{list, number, scalar, structure};
use crate::stats::entities::{Entity, bio};
use crate::text::words;

/// How a remedy describes the spans that can be read.
pub const FORM: &str = "a list of spans, such as [[0, 4, \"LOC\"]] or [{\"start\": 0, \"end\": 4, \"label\": \"LOC\"}]";

#[derive(Clone)]
pub struct Span {
    start: usize,
    end: usize,
    kind: String,
    /// What the file says that those characters are.
    text: Option<String>,
}

/// The spans in a cell. Each is `[start, end, type]`, or an object with those. One with several types is several spans.
pub fn parse(cell: &str) -> Option<Vec<Span>> {
    let all = structure(cell)?;
    let spans = |one: &Value| -> Option<Vec<Span>> {
        let field =
            |position: usize, keys: &[&str]| one.get(position).or_else(|| keys.iter().find_map(|key| one.get(key)));
        let offset =
            |value: &Value| number(&scalar(value)?).map(|value| if value < 0.0 { usize::MAX } else { value as usize });
        let start = offset(field(0, &["start", "start_offset", "begin"])?)?;
        let end = offset(field(1, &["end", "end_offset"])?)?;
        let kinds = field(2, &["label", "labels", "entity", "entity_group", "type", "tag"])?;
        let kind = |kind: &Value| scalar(kind).filter(|kind| !kind.trim().is_empty());
        let span = |own| Some(Span { start, end, kind: kind(own)?, text: one.get("text").and_then(scalar) });
        kinds.as_array().map_or(std::slice::from_ref(kinds), Vec::as_slice).iter().map(span).collect()
    };
    Some(all.get("entities").unwrap_or(&all).as_array()?.iter().map(spans).collect::<Option<Vec<_>>>()?.concat())
}

/// What a file's offsets count.
#[derive(Clone, Copy)]
pub struct Offsets {
    pub name: &'static str,
    /// How many units a character is. It is `None` where the offsets count the words of a list.
    units: Option<fn(char) -> usize>,
    includes_end: bool,
}

const OF_TEXTS: [Offsets; 4] = [
    Offsets { name: "character spans", units: Some(|_| 1), includes_end: false },
    Offsets { name: "spans that count UTF-16 units", units: Some(char::len_utf16), includes_end: false },
    Offsets { name: "spans that count bytes", units: Some(char::len_utf8), includes_end: false },
    Offsets { name: "character spans that include their end", units: Some(|_| 1), includes_end: true },
];
const OF_LISTS: [Offsets; 2] = [
    Offsets { name: "spans that count words", units: None, includes_end: false },
    Offsets { name: "spans that count words and include their end", units: None, includes_end: true },
];

impl Offsets {
    /// The offsets of `rows`, each a cell of text and its spans, with a note unless they are the usual ones of a text.
    /// It is `None` for lists of words that no offsets fit.
    pub fn of(rows: &[(&str, Vec<Span>)]) -> Option<(Self, Option<String>)> {
        let are_lists = rows.iter().filter(|(cell, _)| list(cell).is_some()).count() * 2 > rows.len();
        let all: &[Self] = if are_lists { &OF_LISTS } else { &OF_TEXTS };
        // For each span, the words that it covers exactly.
        let exact = |offsets: &Self| -> Vec<Option<Range<usize>>> {
            let placed = rows.iter().map(|(cell, spans)| (offsets.place(cell), spans));
            placed.flat_map(|(placed, spans)| spans.iter().map(move |span| placed.exact_words(span))).collect()
        };
        let usual = exact(&all[0]);
        // Other offsets must mend ten times the spans that they break, and a twentieth of all that they move.
        let is_better = |offsets: &&Self| {
            let moved = Vec::from_iter(usual.iter().zip(exact(offsets)).filter(|(was, is)| *was != is));
            let mended = moved.iter().filter(|(was, _)| was.is_none()).count();
            mended > 10 * moved.iter().filter(|(_, is)| is.is_none()).count() && 20 * mended >= moved.len()
        };
        let other = all[1..].iter().filter(|_| usual.contains(&None)).find(is_better);
        let offsets = other.unwrap_or(&all[0]);
        let fits = !are_lists || exact(offsets).iter().flatten().count() * 5 >= usual.len() * 4;
        fits.then(|| (*offsets, (are_lists || other.is_some()).then(|| format!("the entities are {}", offsets.name))))
    }

    fn place(self, cell: &str) -> Placed {
        let (text, words, mut bytes): (String, Vec<Range<usize>>, Vec<usize>) = match self.units {
            Some(units) => {
                let bytes = cell.char_indices().flat_map(|(at, c)| std::iter::repeat_n(at, units(c)));
                (cell.into(), words::ranges(cell), bytes.collect())
            }
            None => {
                let given = list(cell).unwrap_or_default();
                let ranges =
                    given.iter().scan(0, |at, word| Some(std::mem::replace(at, *at + word.len() + 1)..*at - 1));
                let ranges: Vec<Range<usize>> = ranges.collect();
                (given.join(" "), ranges.clone(), ranges.iter().map(|word| word.start).collect())
            }
        };
        bytes.push(text.len());
        Placed { text, words, bytes, offsets: self }
    }

    /// The words of `cell` and their BIO tags, or why the row cannot be used. Each repair is reported to `repaired`.
    pub fn tagged(
        self,
        cell: &str,
        mut spans: Vec<Span>,
        mut repaired: impl FnMut(&'static str),
    ) -> Result<[Vec<String>; 2], &'static str> {
        let placed = self.place(cell);
        spans.sort_by_key(|span| (span.start, Reverse(span.end)));
        let mut entities: Vec<Entity<'_>> = Vec::new();
        for span in &spans {
            let (covered, fits) = placed.words_of(span).ok_or("with a span that lies outside the text")??;
            if entities.last().is_some_and(|last| last.words.end > covered.start) {
                repaired("that overlapped an earlier or longer one, by dropping it");
                continue;
            }
            if !fits {
                repaired("that cut a word, by widening it to the whole word");
            }
            entities.push(Entity { kind: span.kind.trim(), words: covered });
        }
        let words = placed.words.iter().map(|word| placed.text[word.clone()].to_owned());
        Ok([words.collect(), bio(placed.words.len(), &entities)])
    }
}

/// A text, the bytes of its words, and the byte that each offset stands for.
struct Placed {
    text: String,
    words: Vec<Range<usize>>,
    bytes: Vec<usize>,
    offsets: Offsets,
}

impl Placed {
    fn exact_words(&self, span: &Span) -> Option<Range<usize>> {
        let (covered, fits) = self.words_of(span)?.ok()?;
        let end = self.bytes[span.end + usize::from(self.offsets.includes_end)];
        (fits && (self.offsets.units.is_none() || self.words[covered.end - 1].end == end)).then_some(covered)
    }

    /// The words that a span covers, and whether it cuts none of them. It is `None` for a span outside the text.
    fn words_of(&self, span: &Span) -> Option<Result<(Range<usize>, bool), &'static str>> {
        let Self { text, words, bytes, offsets } = self;
        let (start, end) = (*bytes.get(span.start)?, *bytes.get(span.end.saturating_add(offsets.includes_end.into()))?);
        let covered = words.partition_point(|word| word.end <= start)..words.partition_point(|word| word.start < end);
        let stated = span.text.as_ref().filter(|_| offsets.units.is_some());
        Some(match () {
            _ if start >= end || covered.is_empty() => Err("with a span that covers no word"),
            _ if stated.is_some_and(|stated| stated.trim() != text[start..end].trim()) => {
                Err("with a span whose offsets do not give its text")
            }
            _ => Ok((covered.clone(), words[covered.start].start >= start && words[covered.end - 1].end <= end)),
        })
    }
}
