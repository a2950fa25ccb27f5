//! Labels that hold several: a list, a vector of 0 and 1, an object of scores, or names with a separator between them.

use std::collections::HashSet;

use serde_json::Value;

use super::formats::{flag, number, scalar, structure};
use crate::options::TaskKind;
use crate::system::error::{Error, Result};

/// In order of preference. A space comes last, because the name of one label often has spaces.
const SEPARATORS: [char; 6] = ['|', ';', ',', '#', '+', ' '];

pub struct Lists {
    /// The labels that each spelling holds.
    pub each: Vec<Vec<String>>,
    /// Whether a spelling with no labels says that none applies. An empty list may only mean that nobody has looked.
    pub states_absence: bool,
}

fn ambiguous(place: &str, label: &str, doubt: &str, other_task: &str) -> Error {
    Error::input(format!("{place}: the label {label:?} {doubt}"))
        .help(format!("set --task multi_label if it holds several labels, and otherwise {other_task}"))
}

/// `None` if each of the `labels` is a single one. Each comes with the place where it is first met.
pub fn find(labels: &[(&str, &str)], task: Option<TaskKind>, notes: &mut Vec<String>) -> Result<Option<Lists>> {
    if let Some(lists) = structured(labels, task)? {
        return Ok(Some(lists));
    }
    let separator = match task {
        None => detect_separator(labels, notes)?,
        Some(TaskKind::MultiLabel) => {
            let is_used = |&separator: &char| match separator {
                ' ' | '+' | '#' => !Joined::by(separator, labels).with_parts_alone(1).is_empty(),
                _ => labels.iter().any(|(label, _)| label.contains(separator)),
            };
            Some(SEPARATORS.into_iter().find(is_used).unwrap_or('|'))
        }
        Some(_) => None,
    };
    let each =
        |separator| labels.iter().map(|(label, _)| parts(label, separator).map(str::to_owned).collect()).collect();
    Ok(separator.map(|separator| Lists { each: each(separator), states_absence: false }))
}

/// A list without its quotes, as in `[late, price]`, or a vector without its brackets, as in `0 1 1`.
fn loose_list(label: &str) -> Option<Value> {
    let inner = ["[]", "{}"].iter().find_map(|marks| label.trim().strip_prefix(&marks[..1])?.strip_suffix(&marks[1..]));
    match inner {
        Some(inner) => (!inner.contains(['"', '\'', '[', ':'])).then(|| parts(inner, ',').collect()),
        None => label
            .split([' ', ',', ';', '|'])
            .filter(|item| !item.is_empty())
            .map(|item| flag(item).map(|_| item))
            .collect::<Option<_>>(),
    }
}

/// Whether those are what the `labels` are. `0,1` is a number, and `0 1` beside `1` is the names of two labels.
fn are_loose_lists(labels: &[(&str, &str)], lists: &[Value]) -> bool {
    let lengths: HashSet<usize> = lists.iter().filter_map(Value::as_array).map(Vec::len).collect();
    let are_bracketed = labels.iter().all(|(label, _)| label.trim().starts_with(['[', '{']));
    let are_parsed = labels.iter().all(|(label, _)| structure(label).or(number(label).map(Value::from)).is_some());
    !are_parsed && lengths.iter().any(|&length| length > 1) && (are_bracketed || lengths.len() == 1)
}

fn structured(labels: &[(&str, &str)], task: Option<TaskKind>) -> Result<Option<Lists>> {
    // spaCy keeps its scores under `cats`, and Label Studio its list under `choices`.
    let unwrapped = |value: Value| {
        ["cats", "choices"]
            .iter()
            .find_map(|key| value.get(key).filter(|inner| scalar(inner).is_none()).cloned())
            .unwrap_or(value)
    };
    let values: Option<Vec<Value>> = labels.iter().map(|(label, _)| loose_list(label)).collect();
    let values: Vec<Option<Value>> = match values
        .filter(|all| task.is_none_or(|task| task == TaskKind::MultiLabel) && are_loose_lists(labels, all))
    {
        Some(values) => values.into_iter().map(Some).collect(),
        None => labels.iter().map(|(label, _)| structure(label).map(unwrapped)).collect(),
    };
    if values.iter().all(Option::is_none) {
        return Ok(None);
    }
    let flags = |value: &Option<Value>| value.as_ref()?.as_array()?.iter().map(|item| flag(&scalar(item)?)).collect();
    let vectors: Option<Vec<Vec<bool>>> = values.iter().map(flags).collect();
    if let Some(vectors) = vectors.filter(|all| all[0].len() > 1 && all.iter().all(|own| own.len() == all[0].len())) {
        let positions =
            |vector: &Vec<bool>| (0..vector.len()).filter(|&at| vector[at]).map(|at| at.to_string()).collect();
        return Ok(Some(Lists { each: vectors.iter().map(positions).collect(), states_absence: true }));
    }

    let only_key =
        |value: &Option<Value>| value.as_ref()?.as_object().filter(|scores| scores.len() == 1)?.keys().next().cloned();
    let binary = only_key(&values[0]).filter(|key| values.iter().all(|value| only_key(value).as_ref() == Some(key)));
    let names = |(value, &(label, place)): (&Option<Value>, &(&str, &str))| {
        let applies =
            |score: &Value| scalar(score).and_then(|score| flag(&score).or(number(&score).map(|score| score >= 0.5)));
        let names: Option<Vec<String>> = match (value, &binary) {
            (Some(scores), Some(key)) => {
                applies(&scores[key]).map(|yes| vec![if yes { key.clone() } else { format!("not {key}") }])
            }
            (Some(Value::Object(scores)), _) => {
                let name = |(name, score): (&String, &Value)| {
                    applies(score).or(score.is_null().then_some(false)).map(|yes| yes.then(|| name.clone()))
                };
                scores.iter().map(name).collect::<Option<Vec<_>>>().map(|names| names.into_iter().flatten().collect())
            }
            (Some(Value::Array(items)), _) => items.iter().map(scalar).collect(),
            _ => Some(vec![label.to_owned()]),
        };
        let is_fraction = |name: &String| number(name).is_some_and(|value| value.fract() != 0.0);
        let names = names.filter(|names| names.len() < 2 || !names.iter().any(is_fraction)).ok_or_else(|| {
            Error::input(format!("{place}: the label {label:?} is neither a name nor a list of names"))
                .help(format!("choose another column with --label; for entities, write {}", super::spans::FORM))
        })?;
        if task.is_none() && names.iter().collect::<HashSet<_>>().len() < names.len() {
            let other = "reduce each list to one label, or set --task tagging if it has a tag for each word";
            return Err(ambiguous(place, label, "repeats a name, as a list of annotators' votes would", other));
        }
        Ok(names.into_iter().filter(|name| !name.trim().is_empty()).collect())
    };
    let each = values.iter().zip(labels).map(names).collect::<Result<_>>()?;
    Ok(Some(Lists { each, states_absence: values.iter().flatten().any(Value::is_object) }))
}

fn parts(label: &str, separator: char) -> impl Iterator<Item = &str> {
    label.split(separator).map(str::trim).filter(|part| !part.is_empty())
}

/// The labels, cut at one separator.
struct Joined<'a> {
    /// The index and the parts of each label that has several.
    several: Vec<(usize, Vec<&'a str>)>,
    alone: HashSet<&'a str>,
}

impl<'a> Joined<'a> {
    fn by(separator: char, labels: &[(&'a str, &str)]) -> Self {
        let all = labels.iter().map(|(label, _)| parts(label, separator).collect::<Vec<_>>()).enumerate();
        Self {
            several: all.filter(|(_, parts)| parts.len() > 1).collect(),
            alone: labels.iter().map(|(label, _)| label.trim()).collect(),
        }
    }

    /// The indices of the labels of which at least `count` different parts are also labels by themselves.
    fn with_parts_alone(&self, count: usize) -> Vec<usize> {
        let alone = |parts: &[&'a str]| {
            parts.iter().copied().filter(|part| self.alone.contains(part)).collect::<HashSet<_>>().len()
        };
        self.several.iter().filter(|(_, parts)| alone(parts) >= count).map(|(index, _)| *index).collect()
    }

    /// Whether some part comes first in one label and later in another, which the levels of a hierarchy never do.
    fn changes_order(&self) -> bool {
        let firsts: HashSet<&str> = self.several.iter().map(|(_, parts)| parts[0]).collect();
        self.several.iter().any(|(_, parts)| parts[1..].iter().any(|part| *part != parts[0] && firsts.contains(part)))
    }
}

/// The separator that joins labels. `price|delivery` is two labels if `price` and `delivery` also occur in other
/// company. `FOOD#QUALITY` and `Food, Drink` are not, though they get a note where there is reason to doubt.
fn detect_separator(labels: &[(&str, &str)], notes: &mut Vec<String>) -> Result<Option<char>> {
    if labels.iter().all(|(label, _)| number(label).is_some()) {
        // `3,5` is a decimal, unless its parts are labels too and what follows the commas varies.
        let joined = Joined::by(',', labels);
        let seconds: HashSet<&str> = joined.several.iter().map(|(_, parts)| parts[1]).collect();
        if seconds.len() > 1
            && joined.with_parts_alone(2).len() * 10 >= joined.several.len() * 9
            && joined.several.iter().all(|(_, parts)| parts[0] != parts[1])
        {
            let (label, place) = labels[joined.several[0].0];
            return Err(ambiguous(
                place,
                label,
                "may be one number or two labels",
                "--task regression or --task classification",
            ));
        }
        return Ok(None);
    }
    let mut doubtful = None;
    for separator in SEPARATORS {
        let joined = Joined::by(separator, labels);
        let sure = joined.with_parts_alone(2);
        let are_numbers = || {
            joined.several.iter().all(|(_, parts)| parts.len() == 2 && parts.iter().all(|part| number(part).is_some()))
        };
        if separator == ',' && are_numbers() {
            continue;
        }
        let is_sure = if separator == ' ' {
            sure.len() >= 3 && sure.len() * 2 > joined.several.len()
        } else {
            !sure.is_empty() || joined.changes_order()
        };
        if is_sure {
            notes.push(format!("the labels are split at {separator:?}; --task classification keeps each whole"));
            return Ok(Some(separator));
        }
        let suspects = if separator == '|' || separator == ';' { 0 } else { 1 + usize::from(separator == ' ') };
        doubtful = doubtful.or(joined.with_parts_alone(suspects).first().copied());
    }
    notes.extend(doubtful.map(|index| {
        let (label, place) = labels[index];
        format!("{label:?} ({place}) is read as one class; if it is several labels, set --task multi_label")
    }));
    Ok(None)
}
