//! The points of a figure as a table, for drawing it again with another tool.

use super::axis::Axis;
use super::data::Chart;
use crate::report::number::fixed;
use crate::report::table::{Entry, Table};

/// Six significant digits are more than a figure can show, and few enough to be the same on every machine.
fn number(value: f64) -> Entry {
    let decimals = (5.0 - value.abs().log10().floor()).clamp(1.0, 12.0) as usize;
    Entry::Number(fixed(value, decimals).trim_end_matches('0').trim_end_matches('.').into())
}

fn coordinate(axis: &Axis, value: f64) -> Entry {
    axis.categories().map_or_else(|| number(value), |names| Entry::text(&names[value as usize]))
}

/// A row for each point of `panels`.
pub fn points(panels: &[Chart]) -> Table {
    let mut rows = Vec::new();
    for plot in panels.iter().flat_map(Chart::plots) {
        for (series, point) in plot.series.iter().flat_map(|one| one.points.iter().map(move |point| (one, point))) {
            let [low, high] = point.interval.map_or([Entry::Empty, Entry::Empty], |ends| ends.map(number));
            rows.push(vec![
                Entry::text(&plot.title),
                Entry::text(&series.name),
                Entry::text(plot.x.title()),
                coordinate(&plot.x, point.x),
                Entry::text(plot.y.title()),
                coordinate(&plot.y, point.y),
                low,
                high,
                Entry::count(point.filled.into()),
            ]);
        }
    }
    Table::new("", "", ["Panel", "Series", "X axis", "X", "Y axis", "Y", "Low", "High", "Filled"], rows)
}
