//! The questions inside SQuAD's articles and MRQA's lines, as flat records in the layout of Hugging Face's `datasets`.

use serde_json::{Map, Value, json};

use crate::stats::squad::words;
use crate::text::offsets::byte_of;

type Record = Map<String, Value>;

/// The format's name and the questions; `None` for a record of any other kind.
pub fn questions(record: &Record) -> Option<(&'static str, Vec<Record>)> {
    let list = |key: &str| record.get(key)?.as_array();
    if let Some(articles) =
        list("data").filter(|list| list.first().is_some_and(|first| first.get("paragraphs").is_some()))
    {
        let found = articles.iter().filter_map(|article| questions(article.as_object()?));
        return Some(("SQuAD JSON", found.flat_map(|(_, questions)| questions).collect()));
    }
    if let Some(paragraphs) = list("paragraphs").filter(|list| list.iter().all(|one| one.get("qas").is_some())) {
        let each = paragraphs.iter().flat_map(|one| on_context(&one["context"], &one["qas"], record.get("title")));
        return Some(("SQuAD JSON", each.collect()));
    }
    if record.len() == 1 && record.get("header").is_some_and(Value::is_object) {
        return Some(("MRQA JSON Lines", Vec::new()));
    }
    Some(("MRQA JSON Lines", on_context(record.get("context")?, record.get("qas")?, None).collect()))
}

fn on_context<'a>(context: &'a Value, qas: &'a Value, title: Option<&'a Value>) -> impl Iterator<Item = Record> + 'a {
    let flat = move |question: &Value| {
        let answers = match question["detected_answers"].as_array() {
            Some(detected) => detected_answers(context.as_str().unwrap_or_default(), detected, &question["answers"]),
            None => question["answers"].clone(),
        };
        let fields = [
            ("id", question.get("qid").unwrap_or(&question["id"]).clone()),
            ("title", title.cloned().unwrap_or_default()),
            ("context", context.clone()),
            ("question", question["question"].clone()),
            ("answers", answers),
            ("is_impossible", question["is_impossible"].clone()),
        ];
        // `augment` writes these two.
        let lineage = ["source", "operation"].into_iter().filter_map(|key| Some((key, question.get(key)?.clone())));
        fields.into_iter().chain(lineage).map(|(key, value)| (key.to_owned(), value)).collect()
    };
    qas.as_array().into_iter().flatten().map(flat)
}

/// MRQA's spans include their ends, and may differ from the answer's text in articles, case and punctuation.
fn detected_answers(context: &str, detected: &[Value], accepted: &Value) -> Value {
    let (mut texts, mut starts) = (Vec::new(), Vec::new());
    for answer in detected {
        let stated = answer["text"].as_str().unwrap_or_default();
        for span in answer["char_spans"].as_array().into_iter().flatten() {
            let byte = |side: usize| byte_of(context, (span[side].as_u64()? as usize).checked_add(side)?);
            let held = byte(0).zip(byte(1)).and_then(|(start, end)| context.get(start..end));
            let agrees = |held: &&str| *held == stated || words(held).concat() == words(stated).concat();
            texts.push(held.filter(agrees).unwrap_or(stated));
            starts.push(span[0].clone());
        }
    }
    json!({"text": texts, "answer_start": starts, "accepted": accepted})
}
