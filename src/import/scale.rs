//! Fractions as points. A minimised score stays in its own units.

use std::collections::BTreeMap;

use super::objectives::Objectives;
use super::row::Row;
use crate::results::Trial;
use crate::stats::objective::{Direction, Objective};
use crate::study::Cell;
use crate::system::error::{Error, Result};

/// Whether the validation score and the test score are scaled. A validation score of the other direction than the
/// test score is another metric, and is left alone. `given` says whether the user gave a factor.
fn scaled(trial: &Trial, objectives: &Objectives, given: bool) -> [bool; 2] {
    let objective = objectives.get(&trial.key.cell.dataset).unwrap_or(Objective::POINTS);
    let test = given || objective.test.direction == Direction::Max;
    [test && objective.validation_sign() == objective.test.direction.sign(), test]
}

/// Multiplies the scores of one table by `given`, or else by 100 if they are all fractions, and says so.
pub fn to_points(rows: &mut [Row], given: Option<f64>, objectives: &Objectives, file: &str) -> Result<Option<String>> {
    let mut fractions: BTreeMap<(usize, &Cell), bool> = BTreeMap::new();
    for Row { trial, .. } in rows.iter().filter(|row| row.trial.is_result()) {
        let scores = [trial.validation, trial.test].into_iter().zip(scaled(trial, objectives, false));
        for (part, score) in scores.enumerate().filter_map(|(part, (score, is))| Some((part, score.filter(|_| is)?))) {
            *fractions.entry((part, &trial.key.cell)).or_insert(true) &= score.abs() <= 1.0;
        }
    }
    let factor = match (given, fractions.iter().find(|(_, fraction)| **fraction)) {
        (Some(scale), _) => scale,
        (None, None) => 1.0,
        (None, Some(_)) if fractions.values().all(|&fraction| fraction) => 100.0,
        (None, Some(((_, cell), _))) => {
            return Err(Error::input("some scores look like fractions, and others like points")
                .found(format!("fractions in {cell}"))
                .help("put them on one scale, or take them as they are with --scale 1"));
        }
    };
    let mut all_scaled = true;
    for Row { trial, place, .. } in rows {
        let (points, scaled) = (scaled(trial, objectives, false), scaled(trial, objectives, given.is_some()));
        for (part, score) in [&mut trial.validation, &mut trial.test].into_iter().enumerate() {
            let Some(score) = score else { continue };
            all_scaled &= scaled[part];
            if scaled[part] && factor != 1.0 {
                *score = (*score * factor * 1e10).round() / 1e10;
            }
            let (most, words) = if points[part] { (1e6, "a million points") } else { (1e9, "a billion") };
            if score.abs() > most {
                return Err(Error::input(format!("{place} has a score of over {words}"))
                    .help("choose the scores' columns with --map, or empty the score of a run that diverged"));
            }
        }
    }
    Ok((factor != 1.0).then(|| {
        format!(
            "The scores in {file} were {}multiplied by {factor}.{}",
            if given.is_none() { "fractions, and were " } else { "" },
            if all_scaled { "" } else { " Those of a metric in other units were left as they are." }
        )
    }))
}
