//! Edits to a text, which leave every other byte as it was, and the differences between two texts.

use std::ops::Range;

use serde::{Deserialize, Serialize};

/// A range of a text's bytes, and the text that replaces them.
pub struct Edit {
    pub range: Range<usize>,
    pub text: String,
}

/// A text being rewritten, and the spans of it that must stay as they are: a question's answers.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Draft {
    pub text: String,
    pub kept: Vec<Range<usize>>,
}

impl Draft {
    /// Applies the edits, except those that touch a kept span, and moves the spans to their new offsets.
    pub fn edit(&mut self, mut edits: Vec<Edit>) {
        edits.retain(|edit| !self.touches(&edit.range));
        for span in &mut self.kept {
            let before = edits.iter().filter(|edit| edit.range.end <= span.start);
            let (added, removed) =
                before.fold((0, 0), |sums, edit| (sums.0 + edit.text.len(), sums.1 + edit.range.len()));
            *span = span.start + added - removed..span.end + added - removed;
        }
        self.text = apply(&self.text, edits);
    }

    pub fn touches(&self, range: &Range<usize>) -> bool {
        self.kept.iter().any(|span| range.start < span.end && span.start < range.end)
    }
}

/// `text` with the edits made. They must not overlap.
pub fn apply(text: &str, mut edits: Vec<Edit>) -> String {
    edits.sort_by_key(|edit| (edit.range.start, edit.range.end));
    let (mut out, mut done) = (String::with_capacity(text.len() + 16), 0);
    for edit in edits {
        out.push_str(&text[done..edit.range.start]);
        out.push_str(&edit.text);
        done = edit.range.end;
    }
    out + &text[done..]
}

/// Gives `word` the case of `model`: all capitals, a first capital, or no change.
pub fn in_case_of(model: &str, word: &str) -> String {
    if model.chars().filter(|c| c.is_uppercase()).count() > 1 && !model.contains(char::is_lowercase) {
        return word.to_uppercase();
    }
    let mut letters = word.chars();
    match letters.next() {
        Some(first) if model.starts_with(char::is_uppercase) => first.to_uppercase().chain(letters).collect(),
        _ => word.to_owned(),
    }
}

/// A run of words in the comparison of a source with a row made from it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "change", content = "text", rename_all = "lowercase")]
pub enum Change {
    Same(String),
    Removed(String),
    Added(String),
}

/// The changes that turn `source` into `row`, by their longest common subsequence of words. The work grows with
/// the product of their lengths, so very long texts are shown as one removal and one addition.
pub fn diff(source: &str, row: &str) -> Vec<Change> {
    let (a, b): (Vec<&str>, Vec<&str>) = (source.split_whitespace().collect(), row.split_whitespace().collect());
    if a.len().saturating_mul(b.len()) > 1 << 24 {
        let [source, row] = [a.join(" "), b.join(" ")];
        return if a == b { vec![Change::Same(source)] } else { vec![Change::Removed(source), Change::Added(row)] };
    }
    let mut common = vec![vec![0u32; b.len() + 1]; a.len() + 1];
    for (i, j) in (0..a.len()).rev().flat_map(|i| (0..b.len()).rev().map(move |j| (i, j))) {
        common[i][j] = if a[i] == b[j] { common[i + 1][j + 1] + 1 } else { common[i + 1][j].max(common[i][j + 1]) };
    }
    let (mut changes, mut i, mut j) = (Vec::new(), 0, 0);
    while i < a.len() || j < b.len() {
        let (change, step) = match (a.get(i), b.get(j)) {
            (Some(x), Some(y)) if x == y => (Change::Same((*x).into()), (1, 1)),
            (Some(x), y) if y.is_none() || common[i + 1][j] >= common[i][j + 1] => {
                (Change::Removed((*x).into()), (1, 0))
            }
            _ => (Change::Added(b[j].into()), (0, 1)),
        };
        (i, j) = (i + step.0, j + step.1);
        match (changes.last_mut(), change) {
            (Some(Change::Same(run)), Change::Same(word))
            | (Some(Change::Removed(run)), Change::Removed(word))
            | (Some(Change::Added(run)), Change::Added(word)) => *run = format!("{run} {word}"),
            (_, change) => changes.push(change),
        }
    }
    changes
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_diff_names_what_went_and_what_came() {
        let expected = [
            Change::Same("a b".into()),
            Change::Removed("c".into()),
            Change::Added("x y".into()),
            Change::Same("d".into()),
        ];
        assert_eq!(diff("a b c d", "a b x y d"), expected);
        let [long, other] = ["end", "stop"].map(|last| "word ".repeat(5000) + last);
        assert_eq!(diff(&long, &other), [Change::Removed(long), Change::Added(other)]);
    }
}
