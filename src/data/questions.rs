//! Questions on contexts: from a grid's rows, with each answer found in its context.

use std::ops::Range;

use serde_json::Value;

use super::columns::named_label;
use super::dataset::Labels;
pub use super::example::Gold;
use super::example::{Example, Label};
use super::formats::{Grid, list, number, scalar, structure};
use crate::study::{Layout, TaskKind};
use crate::system::error::{Error, Result};
use crate::text::offsets::byte_of;

/// The bytes of `answer` in `context`, and whether its `offset` had to be repaired. A wrong offset is repaired if it
/// counts bytes and not code points, or if the context has the answer only once.
fn find(context: &str, answer: &str, offset: Option<usize>) -> Option<(Range<usize>, bool)> {
    let is_at = |&at: &usize| context.get(at..).is_some_and(|rest| rest.starts_with(answer));
    let stated = offset.and_then(|offset| byte_of(context, offset)).filter(is_at);
    let only = || context.find(answer).filter(|&first| context.rfind(answer) == Some(first));
    let start = stated.or_else(|| offset.filter(is_at)).or_else(only)?;
    Some((start..start + answer.len(), stated.is_none() && offset.is_some()))
}

/// The answers in a cell, which is one text or a list of them. An answer such as `[1]` is in its context as it is.
fn texts(cell: &str, context: &str) -> Vec<String> {
    list(cell).filter(|_| !context.contains(cell.trim())).unwrap_or_else(|| vec![cell.into()])
}

pub(super) struct QuestionColumns {
    question: usize,
    context: usize,
    id: Option<usize>,
    /// The answers as a list or an object.
    answers: Option<usize>,
    /// One answer as text, or a list of them, with the offsets in `start`.
    answer: Option<usize>,
    start: Option<usize>,
    impossible: Option<usize>,
    pub group: Option<usize>,
}

/// A row's answers with their offsets, and any others that are accepted.
type Stated = (Vec<(String, Option<usize>)>, Vec<String>);

/// A question and how many of its answers were repaired, or why it cannot be used.
type Question = std::result::Result<(Example, usize), &'static str>;

impl QuestionColumns {
    /// `None` if the rows are not questions.
    pub fn find(grid: &Grid, layout: &Layout) -> Result<Option<Self>> {
        let named = |names: &[&str]| names.iter().find_map(|name| grid.named(name));
        let given = |name: &Option<String>| name.as_deref().map(|name| grid.column(name)).transpose();
        let (answers, start) = (named(&["answers"]), named(&["answer_start"]));
        // With no offsets, a column `answer` may be a class such as "yes". It is a span if most contexts contain it.
        let holds_spans = |(context, answer): (usize, usize)| {
            let is_span = |&row: &usize| {
                let first = texts(grid.cell(row, answer), grid.cell(row, context)).into_iter().next();
                first.is_some_and(|text| !text.trim().is_empty() && grid.cell(row, context).contains(text.trim()))
            };
            grid.sample().filter(is_span).count() * 10 > grid.sample().count() * 8
        };
        let has_answers = || {
            answers.or(start).is_some()
                || named_label(grid).is_none() && named(&["context"]).zip(named(&["answer"])).is_some_and(holds_spans)
        };
        let looks_so =
            layout.label.is_none() && named(&["context"]).and(named(&["question"])).is_some() && has_answers();
        if !layout.task.map_or(looks_so, |task| task == TaskKind::Qa) {
            return Ok(None);
        }
        let columns = given(&layout.text)?.or(named(&["question"])).zip(given(&layout.text_b)?.or(named(&["context"])));
        let (question, context) = columns.ok_or_else(|| {
            Error::input("there are no columns of questions and contexts")
                .found(grid.names().join(", "))
                .help("name the question's with --text, and the context's with --text-b")
        })?;
        let answer = given(&layout.label)?.or(named(&["answer", "answer_text"]));
        let (id, impossible) = (named(&["id", "qid"]), named(&["is_impossible"]));
        let answers = answers.filter(|_| layout.label.is_none());
        Ok(Some(Self { question, context, id, answers, answer, start, impossible, group: given(&layout.group)? }))
    }

    pub fn place(&self, grid: &Grid, row: usize) -> String {
        let id = self.id.map(|column| grid.cell(row, column)).filter(|id| !id.is_empty());
        id.map_or_else(|| grid.place(row), |id| format!("question {}", id.escape_debug()))
    }

    fn stated(&self, grid: &Grid, row: usize) -> Option<Stated> {
        let cell = |column: Option<usize>| column.map_or("", |column| grid.cell(row, column));
        let offset = |value: f64| Some(value as usize).filter(|_| value >= 0.0).or(Some(usize::MAX));
        let starts = list(cell(self.start)).unwrap_or_else(|| vec![cell(self.start).into()]);
        let flat_start = |nth: usize| number(starts.get(nth)?).and_then(offset);
        if cell(self.answers).trim().is_empty() {
            let texts = texts(cell(self.answer), grid.cell(row, self.context)).into_iter().enumerate();
            return Some((texts.map(|(nth, text)| (text, flat_start(nth))).collect(), Vec::new()));
        }
        let value = structure(cell(self.answers))?;
        let list = |value: &Value| match value {
            Value::Null => Vec::new(),
            _ => value.as_array().cloned().unwrap_or_else(|| vec![value.clone()]),
        };
        let text = scalar;
        let start = |value: &Value| value.as_f64().or_else(|| number(value.as_str()?)).and_then(offset);
        let answers: Option<Vec<_>> = match &value {
            Value::Array(answers) => {
                let answer = |(nth, one): (usize, &Value)| match text(one) {
                    Some(text) => Some((text, flat_start(nth))),
                    None => Some((text(&one["text"])?, start(&one["answer_start"]))),
                };
                answers.iter().enumerate().map(answer).collect()
            }
            _ => {
                let starts = list(&value["answer_start"]);
                let answer = |(nth, one): (usize, &Value)| Some((text(one)?, starts.get(nth).and_then(start)));
                list(value.get("text")?).iter().enumerate().map(answer).collect()
            }
        };
        Some((answers?, list(&value["accepted"]).iter().filter_map(text).collect()))
    }

    /// A question for each row. A question with no answer is unanswerable if it is marked so, or if others have answers.
    pub fn read(&self, grid: &Grid, labels: Labels) -> Result<Vec<Question>> {
        let stated = |row: usize| {
            let (mut answers, accepted) = self.stated(grid, row).ok_or_else(|| {
                Error::input(format!("{}: the answers cannot be read", self.place(grid, row)))
                    .help(r#"write them as JSON: {"text": ["Paris"], "answer_start": [17]}"#)
            })?;
            answers.retain(|(text, _)| !text.trim().is_empty());
            Ok((answers, accepted))
        };
        let all: Vec<Stated> = (0..grid.rows()).map(stated).collect::<Result<_>>()?;
        let impossible =
            |row: usize| self.impossible.is_some_and(|column| grid.cell(row, column).eq_ignore_ascii_case("true"));
        let unlabelled = !all.iter().enumerate().any(|(row, (answers, _))| !answers.is_empty() || impossible(row));
        let question = |(row, (mut stated, accepted)): (usize, Stated)| {
            let (question, context) = (grid.cell(row, self.question), grid.cell(row, self.context));
            if matches!(labels, Labels::Required | Labels::Optional)
                && [question, context].iter().any(|text| text.trim().is_empty())
            {
                return Err("with no question or no context");
            }
            stated.retain(|_| !impossible(row));
            let found: Vec<_> = stated
                .iter()
                .filter_map(|(text, offset)| {
                    find(context, text, *offset).or_else(|| find(context, text.trim(), *offset))
                })
                .collect();
            let answers =
                if accepted.is_empty() { stated.into_iter().map(|(text, _)| text).collect() } else { accepted };
            if found.is_empty() && !answers.is_empty() && matches!(labels, Labels::Required | Labels::Optional) {
                return Err("whose answer is not at its offset, nor in just one other place");
            }
            let repaired = found.iter().filter(|(_, repaired)| *repaired).count();
            let id = self.id.map(|column| grid.cell(row, column)).filter(|id| !id.is_empty());
            let id =
                id.map_or_else(|| crate::system::hash::digest([question, context])[..24].to_owned(), str::to_owned);
            let gold = Gold { id, answers, spans: found.into_iter().map(|(span, _)| span).collect(), unlabelled };
            let example = Example::new(question.into(), Some(context.into()), Label::Unknown);
            Ok((Example { gold: Some(Box::new(gold)), ..example }, repaired))
        };
        Ok(all.into_iter().enumerate().map(question).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_offset_counts_code_points_and_is_repaired_only_where_that_is_certain() {
        let context = "é😀 cat, dog, cat";
        assert_eq!(find(context, "cat", Some(3)), Some((7..10, false)));
        assert_eq!(find(context, "cat", Some(13)), Some((17..20, false)));
        assert_eq!(find(context, "cat", Some(17)), Some((17..20, true)));
        assert_eq!(find(context, "dog", Some(usize::MAX)), Some((12..15, true)));
        assert_eq!(find(context, "dog", None), Some((12..15, false)));
        assert_eq!([find(context, "cat", Some(4)), find(context, "cow", Some(3))], [None, None]);
    }
}
