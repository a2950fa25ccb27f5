//! What a chart shows, before it is drawn.

use serde::Serialize;

use super::axis::Axis;

#[derive(Serialize)]
pub struct Chart {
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
    /// Filled in once it is drawn.
    pub svg: String,
}

pub struct Series {
    pub name: String,
    /// Decides the colour and the marker, so that an arm looks the same in every figure.
    pub style: usize,
    pub look: Look,
    pub points: Vec<Point>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Look {
    Points,
    Joined,
    Line,
    /// Up from zero, at whole numbers.
    Bars,
}

/// On an axis of categories, a coordinate is a place in their list.
#[derive(Clone, Copy)]
pub struct Point {
    pub x: f64,
    pub y: f64,
    /// Along the axis of values: y, or x if y is of categories.
    pub interval: Option<[f64; 2]>,
    pub filled: bool,
}

impl Point {
    pub fn at(x: f64, y: f64) -> Self {
        Self { x, y, interval: None, filled: true }
    }
}

impl Chart {
    /// `title` also names its files.
    pub fn new(title: impl Into<String>, x: Axis, y: Axis, mut series: Vec<Series>) -> Self {
        series.retain(|series| !series.points.is_empty());
        let title = title.into();
        Self { name: title.clone(), title, x, y, series, margin: None, svg: String::new() }
    }
}
