//! The error browser, `errors.html`: the examples that a model gets wrong, to filter and search.
//!
//! The page holds the first examples itself. Any others are in `errors/1.js`, `errors/2.js` and so on, which it loads
//! when it needs them. They are scripts because a page that was opened from a disk may not fetch JSON.

use std::collections::BTreeSet;

use serde::Serialize;
use serde_json::{Value, json};

use super::number::fixed;
use super::templates::Templates;
use crate::analysis::answers::{Case, CaseText};
use crate::stats::squad::Kind;
use crate::system::error::Result;

const EXAMPLES_IN_A_PART: usize = 2000;
/// The characters of a context that are shown on each side of a marked span.
const AROUND: usize = 160;

/// A wrong answer, as the page of errors shows it.
#[derive(Serialize)]
pub struct Wrong {
    id: String,
    domain: String,
    kind: &'static str,
    word: String,
    question: String,
    gold: String,
    predicted: String,
    f1: String,
    context: Vec<Stretch>,
}

/// Characters of a context that are marked alike.
#[derive(Serialize)]
struct Stretch {
    text: String,
    gold: bool,
    predicted: bool,
}

impl Wrong {
    pub fn of(case: &Case) -> Option<Self> {
        let CaseText { question, context, predicted } = case.text.as_ref().filter(|_| case.kind() != Kind::Exact)?;
        let letters: Vec<char> = context.chars().collect();
        let is_nearest = |span: &&[usize; 2]| {
            letters.get(span[0]..span[1]).is_some_and(|own| own.iter().copied().eq(case.gold().chars()))
        };
        let gold = question.spans.iter().find(is_nearest).or(question.spans.first()).copied().unwrap_or_default();
        let spans = [gold, case.answered.span];
        let is_shown = |at: usize| {
            spans.iter().any(|[start, end]| {
                (start < end || spans == [[0; 2]; 2]) && start.saturating_sub(AROUND) <= at && at < end + AROUND
            })
        };
        let look = |at: usize| is_shown(at).then(|| spans.map(|[start, end]| (start..end).contains(&at)));
        let looks: Vec<_> = letters.iter().enumerate().map(|(at, &letter)| (look(at), letter)).collect();
        let stretch = |run: &[(Option<[bool; 2]>, char)]| {
            let [gold, predicted] = run[0].0.unwrap_or_default();
            let text = run[0].0.map_or(" … ".into(), |_| run.iter().map(|(_, letter)| letter).collect());
            Stretch { text, gold, predicted }
        };
        Some(Self {
            id: question.id.clone(),
            domain: case.domain.clone(),
            kind: case.kind().name(),
            word: case.word.clone(),
            question: question.question.clone(),
            gold: case.gold().into(),
            predicted: predicted.clone(),
            f1: fixed(case.f1(), 0),
            context: looks.chunk_by(|a, b| a.0 == b.0).map(stretch).collect(),
        })
    }
}

/// A classifier's errors in every cell of a study.
#[derive(Default, Serialize)]
pub struct Misclassified {
    /// The class names of each dataset.
    pub classes: Vec<Vec<String>>,
    pub views: Vec<View>,
    /// The test examples that any cell gets wrong.
    pub examples: Vec<Example>,
}

/// One cell, as the reader can choose it.
#[derive(Serialize)]
pub struct View {
    pub title: String,
    /// A place in [`Misclassified::classes`].
    pub dataset: usize,
    /// The place of the cell's class among an example's predictions, and of its baseline's.
    pub place: usize,
    pub baseline: Option<usize>,
    /// The classes of its confusion matrix, and the matrix.
    pub shown: Vec<usize>,
    pub matrix: Vec<Vec<usize>>,
}

/// A test example's dataset, its text, its gold class, and the class that each of that dataset's cells gives it.
pub type Example = (usize, String, usize, Vec<usize>);

/// Each file's name and bytes.
type Files = Vec<(String, Vec<u8>)>;

pub fn of_answers(name: &str, errors: &[Wrong], templates: &Templates) -> Result<Files> {
    let values = |field: fn(&Wrong) -> &str| errors.iter().map(field).collect::<BTreeSet<_>>();
    let choices = json!({
        "kind": values(|error| error.kind),
        "domain": values(|error| &error.domain),
        "word": values(|error| &error.word),
    });
    let row = |Wrong { id, domain, kind, word, question, gold, predicted, f1, context }: &Wrong| {
        let context: Vec<_> =
            context.iter().map(|run| (&run.text, u8::from(run.gold), u8::from(run.predicted))).collect();
        json!([kind, domain, word, id, question, gold, predicted, f1, context])
    };
    // Only a template of the user's own lists the errors itself.
    let listed = if templates.uses("errors.html", "errors") { errors } else { &[] };
    files(json!({"name": name, "errors": listed}), json!({"choices": choices}), errors, row, templates)
}

pub fn of_classes(name: &str, errors: &Misclassified, templates: &Templates) -> Result<Files> {
    let index = json!({"classes": errors.classes, "views": errors.views});
    files(json!({"name": name, "errors": []}), index, &errors.examples, |example| json!(example), templates)
}

/// `context` is what the template is given, and `index` is what the page's script is given besides the examples.
fn files<T>(
    mut context: Value,
    mut index: Value,
    examples: &[T],
    row: impl Fn(&T) -> Value,
    templates: &Templates,
) -> Result<Files> {
    let mut parts = examples.chunks(EXAMPLES_IN_A_PART).map(|part| part.iter().map(&row).collect::<Value>());
    index["examples"] = parts.next().unwrap_or(json!([]));
    index["total"] = examples.len().into();
    context["of_classes"] = index.get("views").is_some().into();
    // Without a `<`, no text of the data can end the script element that holds it.
    context["index"] = index.to_string().replace('<', "\\u003c").into();
    let part = |(part, number): (Value, usize)| (format!("errors/{number}.js"), format!("addPart({part});\n").into());
    let page = ("errors.html".into(), templates.render("errors.html", &context)?.into());
    Ok([page].into_iter().chain(parts.zip(1..).map(part)).collect())
}
