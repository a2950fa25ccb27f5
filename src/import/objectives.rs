//! Whether a higher or a lower score is better in an export: from the metric's name, or from `--direction`.

use std::collections::{BTreeMap, HashMap};

use super::columns::{self, Source};
use super::naming::Table;
use super::row::Row;
use crate::analysis::{Selection, test_of};
use crate::results::Trial;
use crate::stats::mean;
use crate::stats::objective::{Direction, Measure, Objective, p_opposed};
use crate::stats::order::grouped;
use crate::study::{BASELINE, Cell};
use crate::system::error::{Error, Result};
use crate::text::prose::list;

/// By dataset.
pub type Objectives = BTreeMap<String, Objective>;

/// The level at which two scores are taken to run against each other, or with each other.
const LEVEL: f64 = 0.025;

/// What a table says of one of its two scores.
struct Described {
    column: String,
    name: Option<String>,
    /// What the name says.
    direction: Option<Direction>,
    /// It is what Optuna optimised, which may be another metric than the test score.
    is_objective: bool,
}

impl Described {
    /// `metric` is the value of the table's field of that name.
    fn of(table: &Table<'_>, field: &str, metric: &str) -> Option<Self> {
        let (column, is_objective) = match table.sources.get(field)? {
            Source::Column(column) => {
                (table.grid.name(*column), field == "validation" && columns::is_objective(table.grid, *column))
            }
            Source::Fixed(_) => (field.to_owned(), false),
        };
        let own = columns::metric_of(&column);
        let shared = Some(metric.to_owned()).filter(|metric| !metric.is_empty() && !is_objective);
        let name = if own.as_deref().and_then(Direction::of_name).is_some() { own } else { shared.or(own) };
        Some(Self { column, direction: name.as_deref().and_then(Direction::of_name), name, is_objective })
    }
}

/// Adds the objective of each dataset in `rows` to `objectives`, and gives what the user should know of them. `given`
/// is for the scores whose names say nothing. It overrules the names only if it would otherwise apply to no score.
pub fn read(
    table: &Table<'_>,
    rows: &[Row],
    given: Option<Direction>,
    file: &str,
    objectives: &mut Objectives,
) -> Result<Vec<String>> {
    let results = rows.iter().filter(|row| row.trial.is_result());
    let groups = grouped(results, |row| (&row.trial.key.cell.dataset, table.field(row.row, "metric")));
    let described = |metric: &str| ["validation", "test"].map(|field| Described::of(table, field, metric));
    let overruled = given.is_some_and(|given| {
        let mut all = groups.iter().flat_map(|((_, metric), _)| described(metric)).flatten();
        all.all(|score| score.direction.is_some_and(|named| named != given))
    });
    let measure = |score: &Described| Measure {
        name: score.name.clone(),
        direction: score.direction.filter(|_| !overruled).or(given).unwrap_or_default(),
    };

    let mut notes = Vec::new();
    for ((dataset, metric), rows) in &groups {
        let [validation, Some(test)] = described(metric) else { continue };
        let objective = Objective { validation: validation.as_ref().map(measure), test: measure(&test), margin: None };
        if let Some(validation) = &validation {
            let remark = check_agreement([validation, &test], &objective, given, rows)?;
            notes.extend(remark.map(|remark| format!("In {file}, {remark}.")));
        }
        let nameless = validation.iter().chain([&test]).filter(|score| score.direction.is_none() && given.is_none());
        let nameless: Vec<String> = nameless.map(|score| format!("`{}`", score.column)).collect();
        notes.extend((!nameless.is_empty()).then(|| {
            format!(
                "{file} names no known metric for {}. Such a score is maximised: higher is taken to be better. If lower \
                 is better, import again with --direction min.",
                list(&nameless, "and")
            )
        }));
        let known = objectives.entry((*dataset).clone()).or_insert_with(|| objective.clone());
        let same_validation = match (&known.validation, &objective.validation) {
            (Some(first), Some(second)) => first.direction == second.direction,
            (first, second) => first.is_none() && second.is_none(),
        };
        if !same_validation || !known.test.has_units_of(&objective.test) {
            return Err(Error::input(format!("the trials of {dataset} are not all scored alike"))
                .found(format!("{}; and {}", in_words(known), in_words(&objective)))
                .help("import each metric by itself, or give each a dataset name of its own")
                .at(table.grid.place(rows[0].row)));
        }
    }
    notes.extend(overruled.then(|| format!("In {file}, --direction overrules what the metric's name says.")));
    Ok(notes)
}

fn in_words(objective: &Objective) -> String {
    let one = |Measure { name, direction }: &Measure| {
        let verb = if *direction == Direction::Min { "minimised" } else { "maximised" };
        format!("a {verb} {}", name.as_deref().unwrap_or("score"))
    };
    let validation = objective.validation.as_ref().map_or("no score".into(), one);
    format!("{validation} for validation and {} for the test", one(&objective.test))
}

/// Better configs should have better scores of both kinds. Where they do not and a direction was only assumed, the user
/// is asked. Where no direction is in doubt, this gives a remark.
fn check_agreement(
    [validation, test]: [&Described; 2],
    objective: &Objective,
    given: Option<Direction>,
    rows: &[&Row],
) -> Result<Option<String>> {
    let signs = (objective.validation_sign(), objective.test.direction.sign());
    let pair = |row: &&&Row| Some((signs.0 * row.trial.validation?, signs.1 * row.trial.test?));
    let searches = grouped(rows, |row| (&row.trial.key.cell, &row.names[0]))
        .into_iter()
        .filter(|(_, rows)| rows.iter().any(|row| row.names[1] != rows[0].names[1]))
        .map(|(_, rows)| rows.iter().filter_map(pair).collect::<Vec<_>>());
    let p = p_opposed(&searches.filter(|pairs| pairs.len() > 1).collect::<Vec<_>>());
    let (opposed, aligned) = (p.is_some_and(|p| p < LEVEL), p.is_some_and(|p| p > 1.0 - LEVEL));

    let against = format!("the trials with a better `{}` have a worse `{}`", validation.column, test.column);
    let ask = |score: &Described, found: String| {
        Err(Error::input(format!("it is not clear whether a higher or a lower `{}` is better", score.column))
            .found(found)
            .help("add --direction min if lower is better, as for a loss, or --direction max if higher is"))
    };
    match (validation.direction, test.direction, given) {
        (None, Some(named), None) | (Some(named), None, None) => {
            let (nameless, other) = if test.direction.is_some() { (validation, test) } else { (test, validation) };
            if opposed {
                return ask(nameless, format!("if it is maximised, {against}"));
            }
            if named == Direction::Min && !aligned {
                return ask(nameless, format!("it names no known metric, and lower is better for `{}`", other.column));
            }
        }
        (Some(_), None, Some(Direction::Min)) if opposed => {
            return Err(Error::input(format!("--direction min applies to `{}`, and then {against}", test.column))
                .help(format!("leave --direction out: the name of `{}` gives its own", validation.column)));
        }
        (None, None, None | Some(Direction::Min)) if opposed && validation.is_objective => {
            return Err(Error::input(format!("{against}, and neither names a known metric")).help(
                "name the test score's metric, as in --set metric=accuracy, and give the objective's direction with \
                 --direction min or --direction max",
            ));
        }
        _ => {}
    }
    Ok(opposed.then(|| format!("{against}. Check that these are the right columns")))
}

/// A margin of one point means nothing for a score in its own units. This gives each such dataset 1% of its mean
/// score without augmentation, to two digits.
pub fn set_margins(objectives: &mut Objectives, selections: &HashMap<&Cell, Selection<'_>>) {
    let selections: BTreeMap<_, _> = selections.iter().collect();
    for (dataset, objective) in objectives.iter_mut().filter(|(_, own)| own.test.direction == Direction::Min) {
        let runs = selections.iter().filter(|(cell, _)| cell.dataset == *dataset).flat_map(|(_, own)| &own.runs);
        let (plain, others): (Vec<&Trial>, Vec<&Trial>) =
            runs.flat_map(|run| run.kept().to_vec()).partition(|trial| trial.key.cell.augmentation == BASELINE);
        let scores = test_of(if plain.is_empty() { &others } else { &plain });
        if !scores.is_empty() {
            objective.margin = format!("{:.1e}", mean(&scores).abs() / 100.0).parse().ok();
        }
    }
}
