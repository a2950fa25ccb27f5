//! Each cell's score: both rows of the paper's Figure 1, and its Tables 7 to 9.

use super::layout::{KEYS, Panels, keys, size_axis};
use crate::analysis::{Analysis, CellResult};
use crate::report::block::{Block, figure};
use crate::report::chart::{Chart, Look, Point, Series};
use crate::report::names::{shared_metric, size_name};
use crate::report::table::{Entry, Table};
use crate::report::units::{Units, any_minimised, test_remark};
use crate::results::Origin;
use crate::stats::order::{distinct, grouped};
use crate::study::{BASELINE, Cell};

pub fn blocks(analysis: &Analysis<'_>) -> Vec<Block> {
    let (panels, remark) = (Panels::new(analysis), test_remark(analysis));
    let interval = if analysis.origin() == Origin::Published {
        "the printed intervals"
    } else {
        "95% intervals over the kept trials"
    };
    let scores = match panels.several_models {
        true => {
            let (models, baselines) = (
                analysis.axis(|cell| &cell.model),
                analysis.cells.iter().filter(|result| result.cell.augmentation == BASELINE),
            );
            let by_model =
                |cell: &Cell| (cell.model.clone(), models.iter().position(|model| **model == cell.model).unwrap_or(0));
            let charts = grouped(baselines, |result| &result.cell.dataset)
                .into_iter()
                .map(|(dataset, cells)| scores(analysis, dataset, &cells, by_model));
            figure("scores", format!("Test score without augmentation, with {interval}.{remark}"), charts)
        }
        false => {
            let by_arm = |cell: &Cell| (cell.augmentation.clone(), panels.style(&cell.augmentation));
            figure(
                "scores",
                format!("Test score of each arm, with {interval}.{remark}"),
                panels.each(analysis).iter().map(|cells| scores(analysis, &cells[0].cell.dataset, cells, by_arm)),
            )
        }
    };
    let caption = match any_minimised(analysis) {
        true => format!("Each arm's test score less that without augmentation.{remark}"),
        false => "Each arm's gain in test score over no augmentation.".into(),
    };
    let gains = figure("gains", caption, panels.each(analysis).iter().map(|cells| gains(analysis, &panels, cells)));
    let tables = cell_tables(analysis).into_iter().chain([further(analysis)]).map(Block::Table);
    [scores, gains].into_iter().chain(tables).collect()
}

fn joined(points: Vec<(&Cell, Point)>, look: impl Fn(&Cell) -> (String, usize)) -> Vec<Series> {
    let series = |((name, style), points): (_, Vec<(&Cell, Point)>)| {
        let mut points: Vec<Point> = points.into_iter().map(|(_, point)| point).collect();
        points.sort_by(|a, b| a.x.total_cmp(&b.x));
        Series { name, style, look: Look::Joined, points }
    };
    grouped(points, |(cell, _)| look(cell)).into_iter().map(series).collect()
}

fn scores(
    analysis: &Analysis<'_>,
    dataset: &str,
    cells: &[&CellResult<'_>],
    look: impl Fn(&Cell) -> (String, usize),
) -> Chart {
    let (x, place) = size_axis(cells.iter().map(|result| result.cell));
    let points = cells.iter().map(|CellResult { cell, score, .. }| {
        (
            *cell,
            Point {
                interval: score.half_width.map(|half| [score.mean - half, score.mean + half]),
                ..Point::at(place(cell), score.mean)
            },
        )
    });
    let units = Units::of(analysis, dataset);
    units.marked(Chart::new(dataset, x, units.axis(format!("Test {}", units.metric)), joined(points.collect(), look)))
}

fn gains(analysis: &Analysis<'_>, panels: &Panels<'_>, cells: &[&CellResult<'_>]) -> Chart {
    let (x, place) = size_axis(cells.iter().map(|result| result.cell));
    let points = cells.iter().filter(|result| result.cell.augmentation != BASELINE).filter_map(|result| {
        Some((
            result.cell,
            Point::at(
                place(result.cell),
                result.score.mean - analysis.cell(&result.cell.with_arm(BASELINE))?.score.mean,
            ),
        ))
    });
    let series = joined(points.collect(), |cell| (cell.augmentation.clone(), panels.style(&cell.augmentation)));
    let units = Units::of(analysis, &cells[0].cell.dataset);
    let y = units.axis(if units.are_points() { "Gain (points)".into() } else { format!("Change in {}", units.metric) });
    units.marked(Chart { margin: Some(0.0), ..Chart::new(panels.title(cells[0].cell), x, y, series) })
}

/// One for each model.
pub fn cell_tables(analysis: &Analysis<'_>) -> Vec<Table> {
    let models = grouped(&analysis.results.manifest.study.cells, |cell| &cell.model);
    let table = |(model, cells): &(&String, Vec<&Cell>)| {
        let sizes: Vec<_> =
            analysis.sizes().iter().copied().filter(|size| cells.iter().any(|cell| cell.size == *size)).collect();
        let row = |(_, cells): (_, Vec<&&Cell>)| {
            let units = Units::of(analysis, &cells[0].dataset);
            let score = |&size| {
                analysis
                    .cell(&Cell { size, ..(*cells[0]).clone() })
                    .map_or(Entry::Empty, |result| units.score(result.score))
            };
            [Entry::text(&cells[0].dataset), Entry::text(&cells[0].augmentation)]
                .into_iter()
                .chain(sizes.iter().map(score))
                .collect()
        };
        let rows = grouped(cells, |cell| (&cell.dataset, &cell.augmentation)).into_iter().map(row).collect();
        let finished = || cells.iter().filter_map(|cell| analysis.cell(cell));
        let unchosen = cells.iter().all(|cell| analysis.objective(&cell.dataset).validation.is_none());
        let spread = match distinct(finished().map(|result| result.kept().len()))[..] {
            _ if analysis.origin() == Origin::Published => "mean ± interval, as printed".to_owned(),
            [1] if unchosen => "the one trial, so there is no interval".into(),
            [seeds] if unchosen => format!("mean ± 95% interval of all {seeds} seeds"),
            _ if unchosen => "mean ± 95% interval of all the seeds".into(),
            [1] => "the one trial kept by validation score, so there is no interval".into(),
            [kept] => format!("mean ± 95% interval of the {kept} trials kept by validation score"),
            _ => "mean ± 95% interval of the trials kept by validation score".into(),
        };
        let caption = format!(
            "Test {} of {model}, by training size: {spread}.{}",
            shared_metric(finished().map(|result| result.metric_name())),
            test_remark(analysis)
        );
        let header = ["Dataset".into(), "Arm".into()]
            .into_iter()
            .chain(sizes.iter().map(|&size| format!("N = {}", size_name(size))));
        Table::new(if models.len() > 1 { format!("cells {model}") } else { "cells".into() }, caption, header, rows)
            .trimmed(1)
    };
    models.iter().map(table).collect()
}

fn further(analysis: &Analysis<'_>) -> Table {
    let mut rows = Vec::new();
    for result in &analysis.cells {
        for ((domain, metric), score) in result.further_scores() {
            if let Some(domain) = domain.filter(|_| Some(metric) == result.metric_name()) {
                rows.push([keys(result.cell), vec![Entry::text(domain), Entry::score(score)]].concat());
            }
        }
    }
    let caption = "The kept trials on test sets from other domains: mean ± 95% interval. These scores chose nothing.";
    Table::new("domains", caption, [&KEYS[..], &["Domain", "Score"]].concat(), rows).trimmed(2)
}
