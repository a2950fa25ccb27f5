//! The cells as a frame, and the pairs of them that are compared.

use polars::prelude::DataFrame;

use super::arms::Analysis;
use super::cells::CellResult;
use super::query::{Query, table};
use crate::study::{BASELINE, Cell};

/// The columns that the cells of one setting have in common.
pub const SETTING: [&str; 3] = ["model", "dataset", "size"];

/// A cell's mean. Under rounds it is moved so that its difference from the baseline's mean is its paired gain.
fn comparable_mean(analysis: &Analysis<'_>, cell: &Cell) -> Option<f64> {
    match analysis.is_rounds().then(|| analysis.against_baseline(cell)).flatten() {
        Some(comparison) => Some(analysis.cell(&cell.with_arm(BASELINE))?.score.mean + comparison.effect.difference),
        None => Some(analysis.cell(cell)?.score.mean),
    }
}

/// A row for each of the design's cells that is `wanted`. `cell` is its place in the design. `sign` is -1 where a lower
/// test score is better. `mean` and `validation` are missing while it is unfinished; a higher `validation` is better.
pub fn cell_frame(analysis: &Analysis<'_>, wanted: impl Fn(&Cell) -> bool) -> DataFrame {
    let cells = (0_u32..).zip(&analysis.results.manifest.study.cells).filter(|(_, cell)| wanted(cell));
    table!(cells.collect::<Vec<_>>(), |&(place, cell)| {
        "cell" => place,
        "model" => cell.model.as_str(),
        "dataset" => cell.dataset.as_str(),
        "size" => cell.size.to_string(),
        "arm" => cell.augmentation.as_str(),
        "sign" => analysis.direction(&cell.dataset).sign(),
        "mean" => comparable_mean(analysis, cell),
        "validation" => analysis.cell(cell).and_then(CellResult::validation)
            .map(|score| score * analysis.objective(&cell.dataset).validation_sign()),
    })
}

/// For each setting, its finished arms with each of their finished `baselines`.
pub fn by_setting<'a, 'b>(
    analysis: &'b Analysis<'a>,
    baselines: impl Fn(&str) -> Vec<&'a str>,
) -> Vec<Vec<[&'b CellResult<'a>; 2]>> {
    let arms = analysis.axis(|cell| cell.augmentation.as_str()).into_iter();
    let wanted: Vec<(&str, &str)> =
        arms.flat_map(|arm| baselines(arm).into_iter().map(move |one| (arm, one))).collect();
    let wanted = table!(&wanted, |&(arm, baseline)| { "arm" => arm, "baseline" => baseline, });

    let cells = cell_frame(analysis, |cell| analysis.cell(cell).is_some());
    let as_baselines = cells.renamed(&[
        ("model", "model"),
        ("dataset", "dataset"),
        ("size", "size"),
        ("arm", "baseline"),
        ("cell", "against"),
    ]);
    let pairs = cells.joined(&wanted, &["arm"]).joined(&as_baselines, &["model", "dataset", "size", "baseline"]);

    let (design, places) = (&analysis.results.manifest.study, ["cell", "against"].map(|column| pairs.places(column)));
    let pair = |row: usize| {
        Some([analysis.cell(&design.cells[places[0][row]])?, analysis.cell(&design.cells[places[1][row]])?])
    };
    pairs.groups(&SETTING).into_iter().map(|rows| rows.into_iter().filter_map(pair).collect()).collect()
}
