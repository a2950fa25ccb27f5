//! Label Studio's exports. In the full JSON, a task has its fields under `data` and its labels under `annotations`.

use serde_json::{Map, Value, json};

use crate::data::dataset::Labels;
use crate::data::formats::{Grid, scalar, structure};
use crate::options::Layout;
use crate::stats::order::grouped;
use crate::system::error::{Error, Result};
use crate::text::prose::agreeing;
use crate::text::quoting::in_shell;

/// What the flat exports, CSV and JSON-MIN, add to each task.
const BOOKKEEPING: [&str; 5] = ["annotation_id", "annotator", "lead_time", "created_at", "updated_at"];
/// The most fields and controls that a project may have.
const COLUMN_LIMIT: usize = 1000;

/// What one annotator said, by the name of each control in the labelling interface.
fn answers(annotation: &Value) -> Map<String, Value> {
    let mut answers = Map::new();
    for result in annotation["result"].as_array().into_iter().flatten() {
        let (Some(control), value) = (result["from_name"].as_str(), &result["value"]) else { continue };
        let path =
            |path: &Value| path.as_array().into_iter().flatten().filter_map(scalar).collect::<Vec<_>>().join(" > ");
        let items: Vec<Value> = match result["type"].as_str().unwrap_or_default() {
            "labels" => vec![
                json!({"start": value["start"], "end": value["end"], "label": value["labels"], "text": value["text"]}),
            ],
            // A choice with a `start` describes one span, and not the text.
            _ if value.get("start").is_some() => continue,
            "choices" => value["choices"].as_array().cloned().unwrap_or_default(),
            "taxonomy" => value["taxonomy"].as_array().into_iter().flatten().map(|one| path(one).into()).collect(),
            kind @ ("rating" | "number") => vec![value[kind].clone()],
            _ => continue,
        };
        answers
            .entry(control)
            .or_insert(json!([]))
            .as_array_mut()
            .into_iter()
            .for_each(|all| all.extend(items.clone()));
    }
    // Two annotators agree in whatever order they clicked.
    answers.values_mut().filter_map(Value::as_array_mut).for_each(|items| items.sort_by_cached_key(Value::to_string));
    answers
}

/// The answers of the annotations that count: those marked as ground truth, or else all that were not cancelled.
fn annotations(cell: &str) -> Vec<Map<String, Value>> {
    let all = structure(cell).unwrap_or_default();
    let done =
        || all.as_array().into_iter().flatten().filter(|one| one["was_cancelled"] != true && one["skipped"] != true);
    let has_truth = done().any(|one| one["ground_truth"] == true);
    done().filter(|one| !has_truth || one["ground_truth"] == true).map(answers).collect()
}

/// What most of the annotators said for `control`. `None` on a tie.
fn majority(annotations: &[Map<String, Value>], control: &str) -> Option<String> {
    let said = annotations.iter().map(|answers| answers.get(control).map_or("[]".into(), Value::to_string));
    let mut votes = grouped(said, String::clone);
    votes.sort_by_key(|(_, same)| std::cmp::Reverse(same.len()));
    let is_tie = votes.get(1).is_some_and(|(_, second)| second.len() == votes[0].1.len());
    (!is_tie).then(|| votes.into_iter().next().map(|(answer, _)| answer).unwrap_or_default())
}

pub fn recognise(mut grid: Grid, layout: &Layout, labels: Labels) -> Result<Grid> {
    if grid.named("annotation_id").and(grid.named("lead_time")).is_some() {
        grid.roles.ignored.extend(BOOKKEEPING.map(|name| grid.named(name)).into_iter().flatten());
    }
    let columns = grid.named("data").zip(grid.named("annotations").or(grid.named("completions")));
    let Some((data, annotated)) = columns.filter(|(data, _)| grid.cell(0, *data).starts_with('{')) else {
        return Ok(grid);
    };
    let task =
        |row: usize| (structure(grid.cell(row, data)).unwrap_or_default(), annotations(grid.cell(row, annotated)));
    let (mut fields, mut controls) = (Map::new(), Map::new());
    for (data, annotations) in (0..grid.rows()).map(task) {
        fields.extend(data.as_object().cloned().unwrap_or_default());
        controls.extend(annotations.into_iter().flatten());
    }
    fields.retain(|name, _| !controls.contains_key(name));
    let header: Vec<String> = controls.keys().chain(fields.keys()).cloned().collect();
    if header.len() > COLUMN_LIMIT {
        return Err(
            Error::input("the tasks have more than 1,000 different fields").help("export one project at a time")
        );
    }
    if controls.len() > 1 && layout.label.is_none() && labels != Labels::Ignored {
        let flags: Vec<String> = controls.keys().map(|name| format!("--label {}", in_shell(name))).collect();
        return Err(Error::input("the annotators answered several questions about each text")
            .help(format!("choose one with {} (`label` in a study file)", flags.join(" or "))));
    }

    let (mut new, mut ties) = (grid.emptied(header), 0);
    for row in 0..grid.rows() {
        let (data, annotations) = task(row);
        let answers: Vec<Option<String>> = controls.keys().map(|control| majority(&annotations, control)).collect();
        ties += usize::from(answers.contains(&None));
        let fields = fields.keys().map(|name| scalar(&data[name]));
        new.push_row(answers.into_iter().chain(fields).map(Option::unwrap_or_default), grid.line(row))?;
    }
    if ties > 0 {
        let tasks = agreeing(ties, "task has", "tasks have");
        new.notes.push(format!("{tasks} no label, because the annotators disagree and no answer has a majority"));
    }
    (new.format, new.roles.label) = (format!("{} from Label Studio", grid.format), (!controls.is_empty()).then_some(0));
    Ok(new)
}
