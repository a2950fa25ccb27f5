//! Figure 1 of Longpre et al.: the scores without augmentation, and each arm's gain. It comes as one figure, and as
//! single panels.

use super::layout::{Panels, SizeAxis, spread};
use crate::analysis::{Analysis, CellResult};
use crate::report::block::{Block, figure};
use crate::report::chart::{Chart, Grid, Look, Point, Series};
use crate::report::units::{Units, any_minimised, test_metrics, test_remark};
use crate::results::Origin;
use crate::stats::objective::Direction;
use crate::stats::order::grouped;
use crate::study::{BASELINE, Cell};
use crate::text::prose::list;

/// Some finished cells, to be drawn against an axis of sizes.
struct Plot<'a, 'b> {
    analysis: &'b Analysis<'a>,
    panels: &'b Panels<'a>,
    sizes: &'b SizeAxis,
    cells: Vec<&'b CellResult<'a>>,
}

impl Plot<'_, '_> {
    /// A series for each arm that has points.
    fn by_arm(&self, point: impl Fn(&CellResult<'_>) -> Option<Point>) -> Vec<Series> {
        let series = |(arm, cells): (&String, Vec<&&CellResult<'_>>)| {
            let mut points: Vec<Point> = cells.into_iter().filter_map(|result| point(result)).collect();
            points.sort_by(|a, b| a.x.total_cmp(&b.x));
            self.panels.series(arm, Look::Joined, points)
        };
        grouped(&self.cells, |result| &result.cell.augmentation).into_iter().map(series).collect()
    }

    fn only(&self, wanted: impl Fn(&Cell) -> bool) -> Self {
        Self { cells: self.cells.iter().copied().filter(|result| wanted(result.cell)).collect(), ..*self }
    }

    fn scores(&self) -> Vec<Series> {
        self.by_arm(|CellResult { cell, score, .. }| {
            let interval = score.half_width.map(|half| [score.mean - half, score.mean + half]);
            Some(Point { interval, ..Point::at(self.sizes.place(cell), score.mean) })
        })
    }

    /// The scores without augmentation, with a series for each model.
    fn baselines(&self) -> Vec<Series> {
        let of_model = |(nth, model): (usize, &&str)| {
            let series = self.only(|cell| cell.model == *model && cell.augmentation == BASELINE).scores().pop()?;
            let name = if self.panels.models.len() > 1 { self.panels.names.model(model).into() } else { series.name };
            Some(Series { name, look: Look::Model(nth), ..series })
        };
        self.panels.models.iter().enumerate().filter_map(of_model).collect()
    }

    /// Each arm's difference from the baseline, with the interval that its verdict rests on.
    fn gains(&self) -> Vec<Series> {
        self.by_arm(|CellResult { cell, .. }| {
            let effect = &self.analysis.against_baseline(cell)?.effect;
            Some(Point { interval: effect.interval(), ..Point::at(self.sizes.place(cell), effect.difference) })
        })
    }
}

fn gain_title(units: Units<'_>) -> String {
    if units.are_points() { "Gain (points)".into() } else { format!("Change in {}", units.metric) }
}

/// The end of a sentence about gains.
fn gain_intervals(analysis: &Analysis<'_>) -> &'static str {
    match analysis.comparisons.iter().any(|comparison| comparison.effect.interval().is_some()) {
        true if analysis.is_rounds() => {
            ", with the 95% interval that its decision rests on. A gain is over no augmentation in the same rounds"
        }
        true => ", with the 95% interval that its verdict rests on",
        false if analysis.origin() == Origin::Published => ". A gain has no interval, because that needs the trials",
        false => ". There are too few trials for its interval",
    }
}

/// The whole figure. A column is a dataset, and each model has a row of gains to itself.
pub fn overview(analysis: &Analysis<'_>) -> Option<Block> {
    let (panels, cells) = (Panels::new(analysis), analysis.cells.iter().collect::<Vec<_>>());
    let (sizes, datasets) = (SizeAxis::of(&cells), grouped(&analysis.cells, |result| &result.cell.dataset));
    let (all, same_units) = (Plot { analysis, panels: &panels, sizes: &sizes, cells }, analysis.has_one_unit());
    let has_baseline = all.cells.iter().any(|result| result.cell.augmentation == BASELINE);
    let has_one_metric = analysis.axis(|cell| Units::of(analysis, &cell.dataset).metric).len() == 1;
    let score = |(dataset, _): &(&String, _)| {
        let units = Units::of(analysis, dataset);
        let y = units.axis(format!("Test {}", if same_units && !has_one_metric { "score" } else { units.metric }));
        let series = all.only(|cell| cell.dataset == **dataset).baselines();
        Chart::new(panels.names.dataset(dataset), sizes.short_axis(), y, series)
    };
    let mut rows = vec![(String::new(), datasets.iter().map(score).collect::<Vec<_>>())];
    for model in &panels.models {
        let gain = |(dataset, cells): &(&String, Vec<&CellResult<'_>>)| {
            let (units, cell) =
                (Units::of(analysis, dataset), Cell { model: (*model).into(), ..cells[0].cell.clone() });
            let series = all.only(|other| other.dataset == cell.dataset && other.model == cell.model).gains();
            Chart {
                margin: Some(0.0),
                ..panels.chart(&cell, sizes.short_axis(), units.axis(gain_title(units)), series)
            }
        };
        let heading = if panels.models.len() > 1 { panels.names.model(model) } else { "" };
        let charts: Vec<Chart> = datasets.iter().map(gain).collect();
        rows.extend((!charts.iter().all(Chart::is_empty)).then(|| (heading.into(), charts)));
    }
    let gains = format!(
        "each arm's {} that score{}.",
        if any_minimised(analysis) { "difference from" } else { "gain over" },
        gain_intervals(analysis)
    );
    let lower = match rows.len() {
        1 => String::new(),
        2 => format!(" Lower row: {gains}"),
        _ => format!(" Lower rows, one for each model: {gains}"),
    };
    let caption = format!(
        "Upper row: test {} without augmentation (triangles), by dataset and training size; {}.{lower}{}",
        test_metrics(analysis),
        spread(analysis, &all.cells),
        test_remark(analysis)
    );
    let minimised = datasets.iter().filter(|(dataset, _)| analysis.direction(dataset) == Direction::Min);
    let note = match &minimised.map(|(dataset, _)| panels.names.dataset(dataset)).collect::<Vec<_>>()[..] {
        [] => String::new(),
        all if all.len() == datasets.len() => "For these scores, lower is better.".into(),
        some => format!("For {}, lower is better.", list(some, "and")),
    };
    let whole = || Chart { title: "Scores and gains".into(), ..Chart::of_grid(Grid { rows, same_units, note }) };
    has_baseline.then(|| figure("overview", caption, [whole()]))
}

/// The figures `scores` and `gains`, which have a panel for each dataset.
pub fn single_panels(analysis: &Analysis<'_>) -> [Block; 2] {
    let (panels, remark) = (Panels::new(analysis), test_remark(analysis));
    let several_models = panels.models.len() > 1;
    let score = |(dataset, cells): (&String, Vec<&CellResult<'_>>)| {
        let (units, sizes) = (Units::of(analysis, dataset), SizeAxis::of(&cells));
        let plot = Plot { analysis, panels: &panels, sizes: &sizes, cells };
        let series = if several_models { plot.baselines() } else { plot.scores() };
        let y = units.axis(format!("Test {}", units.metric));
        units.marked(Chart::new(panels.names.dataset(dataset), sizes.axis(), y, series).named(dataset))
    };
    let gain = |cells: Vec<&CellResult<'_>>| {
        let (cell, sizes) = (cells[0].cell, SizeAxis::of(&cells));
        let (units, plot) =
            (Units::of(analysis, &cell.dataset), Plot { analysis, panels: &panels, sizes: &sizes, cells });
        let chart = panels.chart(cell, sizes.axis(), units.axis(gain_title(units)), plot.gains());
        units.marked(Chart { margin: Some(0.0), ..chart })
    };
    let of_scores = format!(
        "Test score {}: {}.{remark}",
        if several_models { "without augmentation" } else { "of each arm" },
        spread(analysis, &analysis.cells.iter().collect::<Vec<_>>())
    );
    let of_gains = format!("Each arm's test score less that without augmentation{}.{remark}", gain_intervals(analysis));
    [
        figure("scores", of_scores, grouped(&analysis.cells, |result| &result.cell.dataset).into_iter().map(score)),
        figure("gains", of_gains, panels.each(analysis).into_iter().map(gain)),
    ]
}
