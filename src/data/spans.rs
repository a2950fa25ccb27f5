//! Entities that are given by their characters in a text, as doccano, Label Studio, Prodigy and spaCy give them.

use std::cmp::Reverse;

use serde_json::Value;

use super::formats::{number, scalar, structure};
use crate::stats::entities::{Entity, bio};
use crate::text::words;

pub struct Span {
    /// In code points. The end is exclusive.
    start: usize,
    end: usize,
    kind: String,
    /// What the file says that those characters are.
    text: Option<String>,
}

/// The spans in a cell. Each is `[start, end, type]`, or an object with those.
pub fn parse(cell: &str) -> Option<Vec<Span>> {
    let all = structure(cell)?;
    let span = |one: &Value| {
        let field = |position: usize, keys: &[&str]| {
            let value = one.get(position).or_else(|| keys.iter().find_map(|key| one.get(key)))?;
            scalar(value.get(0).unwrap_or(value))
        };
        let offset = |text: String| number(&text).map(|value| if value < 0.0 { usize::MAX } else { value as usize });
        Some(Span {
            start: offset(field(0, &["start", "start_offset", "begin"])?)?,
            end: offset(field(1, &["end", "end_offset"])?)?,
            kind: field(2, &["label", "labels", "entity", "entity_group", "type", "tag"])
                .filter(|kind| !kind.trim().is_empty())?,
            text: one.get("text").and_then(scalar),
        })
    };
    all.get("entities").unwrap_or(&all).as_array()?.iter().map(span).collect()
}

/// The words of `text` and their BIO tags, or why the row cannot be used. Each repair is reported to `repaired`.
pub fn tagged(
    text: &str,
    mut spans: Vec<Span>,
    mut repaired: impl FnMut(&'static str),
) -> Result<[Vec<String>; 2], &'static str> {
    let words = words::ranges(text);
    let bytes: Vec<usize> = text.char_indices().map(|(at, _)| at).chain([text.len()]).collect();
    spans.sort_by_key(|span| (span.start, Reverse(span.end)));
    let mut entities: Vec<Entity<'_>> = Vec::new();
    for span in &spans {
        let (&start, &end) =
            bytes.get(span.start).zip(bytes.get(span.end)).ok_or("with a span that lies outside the text")?;
        let covered = words.partition_point(|word| word.end <= start)..words.partition_point(|word| word.start < end);
        if start >= end || covered.is_empty() {
            return Err("with a span that covers no word");
        }
        if span.text.as_ref().is_some_and(|stated| stated.trim() != text[start..end].trim()) {
            return Err("with a span whose offsets do not give its text");
        }
        if entities.last().is_some_and(|last| last.words.end > covered.start) {
            repaired("that overlapped an earlier or longer one, by dropping it");
            continue;
        }
        if words[covered.start].start < start || words[covered.end - 1].end > end {
            repaired("that cut a word, by widening it to the whole word");
        }
        entities.push(Entity { kind: span.kind.trim(), words: covered });
    }
    Ok([words.iter().map(|word| text[word.clone()].to_owned()).collect(), bio(words.len(), &entities)])
}
