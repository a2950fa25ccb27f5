//! The pairs of arms that `--compare` names.

use super::naming::Naming;
use crate::stats::order::distinct;
use crate::study::Cell;
use crate::system::error::{Error, Result};

/// Each of `given` as an arm and the arm that it is set against.
pub fn pairs(given: &[String], naming: &Naming, cells: &[Cell]) -> Result<Vec<(String, String)>> {
    let arms = distinct(cells.iter().map(|cell| cell.augmentation.as_str()));
    let pair = |text: &String| {
        // An arm's own name may have a comma, so each comma is tried.
        let split = |(at, _)| [&text[..at], &text[at + 1..]].map(|arm: &str| naming.arm(arm.trim()));
        let splits: Vec<[&str; 2]> = text.match_indices(',').map(split).collect();
        let unknown = |pair: &[&str; 2]| pair.iter().position(|arm| !arms.contains(arm));
        let help = "name an arm and the one to compare it with, as in --compare bt,eda";
        match splits.iter().find(|pair| unknown(pair).is_none()).or(splits.first()) {
            None => Err(Error::input(format!("--compare {text} does not name two arms")).help(help)),
            Some(pair) => match unknown(pair) {
                Some(side) => Err(Error::unknown("arm", pair[side], &arms)),
                None if pair[0] == pair[1] => {
                    Err(Error::input(format!("--compare {text} names one arm twice")).help(help))
                }
                None => Ok((pair[0].to_owned(), pair[1].to_owned())),
            },
        }
    };
    Ok(distinct(given.iter().map(pair).collect::<Result<Vec<_>>>()?))
}
