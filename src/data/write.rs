//! Writes examples as a table, or questions as SQuAD JSON.

use std::io::Write;
use std::ops::Range;

use serde_json::{Value, json};

use super::dataset::Dataset;
use super::example::{Example, Label};
use crate::options::TaskKind;
use crate::system::destination::Destination;
use crate::system::disk;
use crate::system::error::Result;
use crate::text::offsets::code_points;

/// Takes an example, the index of any source, and the name of its operation.
type AddExample<'a> = &'a mut dyn FnMut(&Example, Option<usize>, &str) -> Result<()>;

impl Destination<'_> {
    /// Writes the examples of `dataset` as `make` gives them. This is data for programs, so each text is written exactly
    /// as it is.
    pub fn write_examples(&self, dataset: &Dataset, make: impl FnOnce(AddExample<'_>) -> Result<()>) -> Result<()> {
        if dataset.task == TaskKind::Qa {
            return disk::write_with(self.path, |out| self.write_questions(out, make));
        }
        let is_tagging = dataset.task == TaskKind::Tagging;
        let cells = |example: &Example, source: Option<usize>, operation: &str| {
            let label = match example.label {
                Label::Class(_) if dataset.task == TaskKind::MultiLabel => {
                    serde_json::from_str(&dataset.spell(example.label)).unwrap_or_default()
                }
                Label::Class(_) => json!(dataset.spell(example.label)),
                Label::Value(value) => json!(value),
                Label::Unknown => Value::Null,
            };
            let tags = example.tags.iter().flatten().map(|&tag| dataset.classes[tag as usize].as_str());
            let own = if is_tagging {
                vec![example.text.split(' ').collect(), tags.collect()]
            } else {
                vec![json!(example.text), json!(example.text_b), label]
            };
            [own, vec![json!(source), json!(operation)]].concat()
        };
        let own: &[&str] = if is_tagging { &["tokens", "tags"] } else { &["text", "text_b", "label"] };
        self.write_table(&[own, &["source", "operation"]].concat(), str::to_owned, |add| {
            make(&mut |example, source, operation| add(cells(example, source, operation)))
        })
    }

    /// As a SQuAD file, in which questions that follow each other share a paragraph if they have the same context.
    fn write_questions(&self, out: &mut dyn Write, make: impl FnOnce(AddExample<'_>) -> Result<()>) -> Result<()> {
        let (mut open, mut nth) = (None::<String>, 0);
        self.put(out, r#"{"version":"1.1","data":[{"title":"augmented","paragraphs":["#)?;
        make(&mut |example, source, operation| {
            let (gold, context) = (example.gold(), example.context());
            let answer = |span: &Range<usize>| json!({"text": context[span.clone()], "answer_start": code_points(context, span.start)});
            let id = if operation == "original" { gold.id.clone() } else { format!("{}-{operation}-{nth}", gold.id) };
            let mut question = json!({"id": id, "question": example.text, "answers": Value::from_iter(gold.spans.iter().map(answer)),
                "source": source, "operation": operation});
            if gold.answers.is_empty() && !gold.unlabelled {
                question["is_impossible"] = json!(true);
            }
            nth += 1;
            match open.replace(context.into()) {
                Some(same) if same == context => self.put(out, &format!(",{question}")),
                last => self.put(
                    out,
                    &format!(r#"{}{{"context":{},"qas":[{question}"#, last.map_or("", |_| "]},"), json!(context)),
                ),
            }
        })?;
        self.put(out, if open.is_some() { "]}]}]}\n" } else { "]}]}\n" })
    }
}
