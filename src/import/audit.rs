//! What is uneven or missing in imported trials.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use unicode_normalization::UnicodeNormalization;

use super::objectives::Objectives;
use crate::analysis::Selection;
use crate::results::{Status, Trial};
use crate::stats::objective::Objective;
use crate::stats::order::{distinct, grouped};
use crate::study::{BASELINE, Cell};
use crate::text::prose::{agreeing, counted, list, some_of};

/// Names of models, datasets or arms that differ only in case, punctuation or Unicode form, such as `eda` and `EDA.`.
fn spelt_alike(trials: &[Trial]) -> Vec<String> {
    let parts: [fn(&Cell) -> &String; 3] = [|cell| &cell.model, |cell| &cell.dataset, |cell| &cell.augmentation];
    let plain = |name: &&String| -> String {
        name.nfkc().filter(|c| c.is_alphanumeric() || *c == '+').flat_map(char::to_lowercase).collect()
    };
    let groups =
        parts.into_iter().flat_map(|part| grouped(distinct(trials.iter().map(|trial| part(&trial.key.cell))), plain));
    groups.filter(|(_, names)| names.len() > 1).map(|(_, names)| list(&names, "and")).collect()
}

/// What to say of any import: its unfinished trials, and names that may be mistakes.
pub fn of_trials(trials: &[Trial]) -> Vec<String> {
    let mut notes = Vec::new();
    let ends = [
        (Status::Pruned, "trial was pruned", "trials were pruned"),
        (
            Status::Failed,
            "trial failed, is unfinished or has no validation score",
            "trials failed, are unfinished or have no validation score",
        ),
    ];
    for (status, one, several) in ends {
        let count = trials.iter().filter(|trial| trial.status == status).count();
        notes.extend((count > 0).then(|| {
            format!("{}. Such a trial is no result, whatever value it carries.", agreeing(count, one, several))
        }));
    }
    if !trials.iter().any(|trial| trial.key.cell.augmentation == BASELINE) {
        let arms = distinct(trials.iter().map(|trial| trial.key.cell.augmentation.as_str()));
        notes.push(format!("No arm is the baseline. Import again with --baseline and one of: {}.", arms.join(", ")));
    }
    let alike = Some(spelt_alike(trials)).filter(|cases| !cases.is_empty());
    notes.extend(
        alike.map(|cases| {
            format!("Some names are spelt nearly alike, and count as different ones: {}.", some_of(&cases))
        }),
    );
    notes
}

/// Names the arms that lack a round before their last, or that have one which the baseline lacks. An arm that merely
/// stops early is no fault. `trials` are in the order of their keys.
pub fn of_rounds(trials: &[Trial]) -> Option<String> {
    let finished = trials.iter().filter(|trial| trial.is_result() && trial.test.is_some());
    let rounds: BTreeMap<&Cell, BTreeSet<u32>> = grouped(finished, |trial| &trial.key.cell)
        .into_iter()
        .map(|(cell, own)| (cell, own.iter().map(|trial| trial.key.repeat).collect()))
        .collect();
    let unpaired = |(cell, own): (&&Cell, &BTreeSet<u32>)| {
        let (partners, last) = (rounds.get(&cell.with_arm(BASELINE))?, own.last()?);
        let count = own.symmetric_difference(partners).filter(|round| *round <= last).count();
        (count > 0).then(|| format!("{count} in {cell}"))
    };
    Some(rounds.iter().filter_map(unpaired).collect::<Vec<_>>()).filter(|cases| !cases.is_empty()).map(|cases| {
        format!(
            "Some rounds lack a score for the arm or for the baseline, and are left out of that comparison: {}. If \
             those runs failed, this flatters whichever side fails more often.",
            some_of(&cases)
        )
    })
}

/// What is uneven about the searches. `trials` are in the order of their keys.
pub fn of_searches(
    trials: &[Trial],
    selections: &HashMap<&Cell, Selection<'_>>,
    keep: usize,
    objectives: &Objectives,
) -> Vec<String> {
    let (mut unequal, mut gaps, mut untested, mut few) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    let runs = trials.chunk_by(|a, b| (&a.key.cell, a.key.repeat) == (&b.key.cell, b.key.repeat));
    for (setting, runs) in grouped(runs, |run| run[0].key.cell.with_arm("")) {
        let (mut budgets, objective) = (Vec::new(), objectives.get(&setting.dataset).unwrap_or(Objective::POINTS));
        for run in &runs {
            let (cell, repeat) = (&run[0].key.cell, run[0].key.repeat);
            let selected = selections.get(cell).and_then(|own| own.runs.iter().find(|run| run.repeat == repeat));
            let (configs, finals) =
                selected.as_ref().map_or((0, 0), |selected| (selected.configs, selected.finals.len()));
            budgets.push((&cell.augmentation, (configs, finals, run.iter().filter(|trial| trial.is_result()).count())));
            let Some(selected) = selected else {
                untested.push(cell.to_string());
                continue;
            };
            let seeds = selected.search.iter().map(|(_, seeds)| seeds.len());
            let short = seeds.clone().filter(|&count| Some(count) < seeds.clone().max()).count();
            gaps.extend((short > 0).then(|| format!("{short} in {cell}")));
            let finished =
                run.iter().filter(|trial| trial.is_result() && trial.key.slot.config == selected.config).count();
            untested.extend((finals < finished).then(|| cell.to_string()));
            few.extend((finals < keep && objective.validation.is_some()).then(|| format!("{finals} in {cell}")));
        }
        let repeats = distinct(grouped(&budgets, |(arm, _)| *arm).into_iter().map(|(_, runs)| runs.len()));
        if distinct(budgets.iter().map(|(_, budget)| budget)).len() > 1 || repeats.len() > 1 {
            let each: Vec<String> = budgets
                .iter()
                .map(|(arm, (configs, finals, all))| {
                    format!(
                        "{arm} {} of {} with {}",
                        counted(*all, "trial"),
                        counted(*configs, "config"),
                        counted(*finals, "final seed")
                    )
                })
                .collect();
            unequal.push(format!("{}, {}, size {}: {}", setting.model, setting.dataset, setting.size, each.join(", ")));
        }
    }
    let found = [
        (unequal, "The budgets are unequal, which favours the arm with more"),
        (gaps, "Some configs are missing seeds that the others have"),
        (untested, "Some seeds of the best config have no test score, and are left out"),
        (few, "The best config has fewer seeds than `keep`, so all are kept"),
    ];
    found
        .iter()
        .filter(|(cases, _)| !cases.is_empty())
        .map(|(cases, what)| format!("{what}: {}.", some_of(cases)))
        .collect()
}
