//! fastText's format: a text on each line, with words such as `__label__sports` before or after it.

use std::borrow::Cow;

use serde_json::Value;

use super::lines::{self, first_word};

pub const PREFIX: &str = "__label__";

/// A label, a text, and the number of the line. Several labels are a JSON list, and none is an empty string.
pub type Record<'a> = (Cow<'a, str>, Cow<'a, str>, usize);

pub fn looks_like(text: &str) -> bool {
    let marked: Vec<bool> = lines::filled(lines::head(text)).take(200).map(|(line, _)| line.contains(PREFIX)).collect();
    text.trim_start().starts_with(PREFIX) || marked.iter().filter(|&&marked| marked).count() * 2 > marked.len()
}

/// A line's labels, and its text. Commas may stand between the labels.
fn split(line: &str) -> (Vec<&str>, &str) {
    let (mut words, mut text) = (Vec::new(), line);
    let is_gap = |c: char| c.is_whitespace() || c == ',';
    while let Some(rest) = Some(text.trim_start_matches(is_gap)).filter(|rest| rest.starts_with(PREFIX)) {
        let word;
        (word, text) = first_word(rest);
        words.push(word);
    }
    while let Some((before, word)) =
        text.trim_end().rsplit_once([' ', '\t']).filter(|(_, word)| word.starts_with(PREFIX))
    {
        words.push(word);
        text = before;
    }
    let labels = words.into_iter().flat_map(|word| word.split(PREFIX)).map(|label| label.trim_end_matches(','));
    (labels.filter(|label| !label.is_empty()).collect(), text)
}

pub fn records(text: &str) -> Vec<Record<'_>> {
    // A CR before a label ends a line, whatever ends the other lines.
    let mut lines: Vec<(&str, usize)> = Vec::new();
    for (mut line, number) in lines::all(text) {
        while let Some(end) = line.find("\r__label__") {
            lines.push((&line[..end], number));
            line = &line[end + 1..];
        }
        lines.push((line, number));
    }
    let has_odd_quotes = |text: &str| text.matches('"').count() % 2 == 1;
    let (mut records, mut next, mut uses_quotes) = (Vec::new(), 0, false);
    while let Some(&(line, number)) = lines.get(next) {
        next += 1;
        let (labels, start) = split(line);
        let mut text = Cow::from(start);
        // pandas' `to_csv` puts quotes around a text of several lines.
        if !labels.is_empty() && start.starts_with('"') && has_odd_quotes(start) {
            let mut unlabelled = lines[next..].iter().map(|(line, _)| *line).take_while(|line| !line.contains(PREFIX));
            if let Some(last) = unlabelled.position(has_odd_quotes).filter(|last| lines[next + last].0.ends_with('"')) {
                lines[next..=next + last].iter().for_each(|(line, _)| text.to_mut().extend(["\n", line]));
                (next, uses_quotes) = (next + last + 1, true);
            }
        }
        let label = if labels.len() > 1 { Value::from(labels).to_string() } else { labels.concat() };
        records.extend((!line.trim().is_empty()).then_some((Cow::from(label), text, number)));
    }
    for (_, text, _) in records.iter_mut().filter(|_| uses_quotes) {
        if let Some(inner) = text.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
            *text = inner.replace("\"\"", "\"").into();
        }
    }
    records
}
