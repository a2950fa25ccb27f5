//! What a chart shows, before it is drawn.

use serde::Serialize;

use super::axis::Axis;

/// One picture of a figure. Templates see only the fields that are serialised.
#[derive(Serialize)]
pub struct Chart {
    /// The end of its files' names, which start with its figure's name.
    pub name: String,
    pub title: String,
    #[serde(skip)]
    pub x: Axis,
    #[serde(skip)]
    pub y: Axis,
    #[serde(skip)]
    pub series: Vec<Series>,
    /// Half the width of a shaded band about zero, on the axis of values.
    #[serde(skip)]
    pub margin: Option<f64>,
    /// Smaller charts that are drawn together in place of `series`.
    #[serde(skip)]
    pub grid: Option<Grid>,
    /// Whether it spans both columns of a paper.
    pub wide: bool,
    /// Filled in once it is drawn.
    pub svg: String,
}

/// Small charts in rows and columns, with one legend and one x axis. The first row's titles name the columns.
pub struct Grid {
    /// Each row has a heading, which may be empty, and a chart for each column.
    pub rows: Vec<(String, Vec<Chart>)>,
    /// Whether the columns are in the same units, and so share their y axes.
    pub same_units: bool,
    /// A line above the legend, or nothing.
    pub note: String,
}

pub struct Series {
    pub name: String,
    /// Decides the colour and the marker, so that an arm looks the same in every figure. The baseline's is 0.
    pub style: usize,
    pub look: Look,
    pub points: Vec<Point>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Look {
    Points,
    /// Points that a line joins.
    Joined,
    /// Joined points, with the dashes and the fill of the study's nth model.
    Model(usize),
    /// A line with a marker at its end.
    Line,
    /// Counts of gold answers (style 0) or of predicted ones (style 1), at whole numbers.
    Bars,
}

/// On an axis of categories, a coordinate is a place in their list.
#[derive(Clone, Copy)]
pub struct Point {
    pub x: f64,
    pub y: f64,
    /// It runs along y, or along x if y is an axis of categories.
    pub interval: Option<[f64; 2]>,
    pub filled: bool,
}

impl Point {
    pub fn at(x: f64, y: f64) -> Self {
        Self { x, y, interval: None, filled: true }
    }
}

impl Chart {
    /// `title` also names its files, unless [`Chart::named`] gives another name.
    pub fn new(title: impl Into<String>, x: Axis, y: Axis, mut series: Vec<Series>) -> Self {
        series.retain(|series| !series.points.is_empty());
        let title = title.into();
        Self { name: title.clone(), title, x, y, series, margin: None, grid: None, wide: false, svg: String::new() }
    }

    pub fn named(self, name: impl Into<String>) -> Self {
        Self { name: name.into(), ..self }
    }

    pub(super) fn blank() -> Self {
        Self::new("", Axis::Linear(String::new()), Axis::Linear(String::new()), Vec::new())
    }

    pub fn of_grid(grid: Grid) -> Self {
        let wide = grid.rows.len() > 3 || grid.rows[0].1.len() > if grid.same_units { 2 } else { 1 };
        Self { grid: Some(grid), wide, ..Self::blank() }
    }

    /// The charts of its grid, or else the chart itself.
    pub fn plots(&self) -> Vec<&Self> {
        self.grid.as_ref().map_or(vec![self], |grid| grid.rows.iter().flat_map(|(_, charts)| charts).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.svg.is_empty() && self.plots().iter().all(|plot| plot.series.is_empty())
    }
}
