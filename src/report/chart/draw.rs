//! Lays a chart out and draws it with plotters. No font is measured, so the bytes are the same on every machine.

use plotters::coord::Shift;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use super::axis::Scale;
use super::data::{Chart, Look, Point};
use crate::report::escape;

/// plotters draws at whole units, so a point is several.
pub const UNITS_PER_POINT: i32 = 4;
/// One column of an ACL paper.
pub const WIDTH: i32 = 218 * UNITS_PER_POINT;
const PLOT_HEIGHT: i32 = 100 * UNITS_PER_POINT;
pub const FONT: i32 = 8 * UNITS_PER_POINT;
pub const LINE: i32 = FONT * 4 / 3;
pub const GAP: i32 = FONT / 3;
const MARKER: f64 = 2.2 * UNITS_PER_POINT as f64;

/// Okabe and Ito's colours, which colour-blind readers can tell apart. Markers differ too, for print.
pub const COLOURS: [RGBColor; 7] = [
    RGBColor(60, 60, 60),
    RGBColor(230, 159, 0),
    RGBColor(0, 114, 178),
    RGBColor(0, 158, 115),
    RGBColor(204, 121, 167),
    RGBColor(213, 94, 0),
    RGBColor(86, 180, 233),
];
pub const INK: RGBColor = RGBColor(30, 30, 30);
const GRID: RGBColor = RGBColor(225, 225, 225);
pub const BAND: RGBColor = RGBColor(238, 238, 238);

pub type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;
pub type Drawn = Result<(), DrawingAreaErrorKind<std::io::Error>>;

/// A little more than the text's width in Helvetica.
fn width_of(text: &str) -> i32 {
    let hundredths = |c: char| match c {
        'i' | 'j' | 'l' | 't' | 'f' | 'r' | 'I' | ' ' | '.' | ',' | '-' | '(' | ')' | '/' => 33,
        'm' | 'w' | 'M' | 'W' | '%' | '@' => 90,
        'A'..='Z' | '&' => 72,
        _ if c > '\u{2e7f}' => 100,
        _ => 57,
    };
    text.chars().map(hundredths).sum::<i32>() * FONT / 100
}

/// `text` on one line, with its middle cut out if it is wider than `room`.
pub fn fitted(text: &str, room: i32) -> String {
    let letters: Vec<char> = escape::line(text).chars().collect();
    let cut = |kept: usize| {
        letters[..kept / 2].iter().chain(&['…']).chain(&letters[letters.len() - kept.div_ceil(2)..]).collect::<String>()
    };
    let mut shorter = (0..letters.len().min(80)).rev().map(cut);
    Some(escape::line(text))
        .filter(|whole| width_of(whole) <= room)
        .or_else(|| shorter.find(|text| width_of(text) <= room))
        .unwrap_or_default()
}

pub fn style(across: HPos) -> TextStyle<'static> {
    // plotters divides a size by 1.24 on its way into the SVG.
    ("Helvetica, Arial, sans-serif", f64::from(FONT) * 1.24).into_font().color(&INK).pos(Pos::new(across, VPos::Center))
}

pub fn line(area: &Area<'_>, points: Vec<(i32, i32)>, colour: RGBColor, width: u32) -> Drawn {
    area.draw(&PathElement::new(points, colour.stroke_width(width)))
}

fn marker(area: &Area<'_>, (x, y): (i32, i32), style: usize, filled: bool) -> Drawn {
    // Corners, the angle of the first, and a size that evens out the areas.
    let (corners, turn, size) =
        [(3, -0.25, 1.3), (4, 0.125, 1.15), (16, 0.0, 1.0), (4, 0.0, 1.25), (3, 0.25, 1.3)][style % 5];
    let corner = |index: i32| {
        let angle = (f64::from(index) / f64::from(corners) + turn) * std::f64::consts::TAU;
        (x + (MARKER * size * angle.cos()).round() as i32, y + (MARKER * size * angle.sin()).round() as i32)
    };
    let colour = COLOURS[style % COLOURS.len()];
    if filled {
        area.draw(&Polygon::new((0..corners).map(corner).collect::<Vec<_>>(), colour.filled()))
    } else {
        line(area, (0..corners + 2).map(corner).collect(), colour, 2)
    }
}

fn bar(area: &Area<'_>, corners: [(i32, i32); 2], style: usize) -> Drawn {
    area.draw(&Rectangle::new(corners, COLOURS[style % COLOURS.len()].filled()))
}

struct Frame {
    x: Scale,
    y: Scale,
    /// The values run along x, and the categories down the side.
    sideways: bool,
    left: i32,
    right: i32,
    top: i32,
    bottom: i32,
}

impl Frame {
    fn new(chart: &Chart, top: i32) -> Self {
        let sideways = chart.y.categories().is_some();
        let points = || chart.series.iter().flat_map(|series| &series.points);
        let spans = || {
            points()
                .filter_map(|point| point.interval)
                .flatten()
                .chain(chart.margin.into_iter().flat_map(|margin| [-margin, margin]))
        };
        let x = chart.x.fit(points().map(|point| point.x).chain(spans().filter(|_| sideways)));
        let mut y = chart.y.fit(points().map(|point| point.y).chain(spans().filter(|_| !sideways)));
        if chart.series.iter().any(|series| series.look == Look::Bars) {
            y = chart.y.fit(points().map(|point| point.y).chain([0.0])).starting_at(0.0);
        }
        y.ticks.iter_mut().for_each(|(_, label)| *label = fitted(label, WIDTH / 2));
        let labels = y.ticks.iter().map(|(_, label)| width_of(label)).max().unwrap_or(0);
        let height = if sideways { y.ticks.len().max(2) as i32 * (LINE + GAP / 2) } else { PLOT_HEIGHT };
        let left = labels + 2 * GAP + if chart.y.title().is_empty() { 0 } else { LINE };
        Self { x, y, sideways, left, right: WIDTH - FONT, top, bottom: top + height }
    }

    fn at(&self, x: f64, y: f64) -> (i32, i32) {
        let down = if self.sideways { self.y.place(y) } else { 1.0 - self.y.place(y) };
        let between = |from: i32, to: i32, share: f64| from + (f64::from(to - from) * share).round() as i32;
        (between(self.left, self.right, self.x.place(x)), between(self.top, self.bottom, down))
    }

    /// The two ends of a line across the plot at `value`.
    fn across(&self, value: f64) -> [(i32, i32); 2] {
        let (x, y) = self.at(value, value);
        if self.sideways { [(x, self.top), (x, self.bottom)] } else { [(self.left, y), (self.right, y)] }
    }

    fn draw(&self, area: &Area<'_>, chart: &Chart) -> Drawn {
        if let Some(margin) = chart.margin {
            let (from, to) = if self.sideways { (-margin, margin) } else { (margin, -margin) };
            area.draw(&Rectangle::new([self.across(from)[0], self.across(to)[1]], BAND.filled()))?;
        }
        let values = if self.sideways { &self.x } else { &self.y };
        values.ticks.iter().try_for_each(|(value, _)| line(area, self.across(*value).into(), GRID, 2))?;
        if chart.margin.is_some() && values.has_zero() {
            line(area, self.across(0.0).into(), INK, 2)?;
        }
        line(area, vec![(self.left, self.top), (self.left, self.bottom), (self.right, self.bottom)], INK, 2)?;
        let room = (self.right - self.left) / self.x.ticks.len().max(1) as i32;
        let stride =
            self.x.ticks.iter().map(|(_, label)| (width_of(label) + GAP - 1) / room.max(1) + 1).max().unwrap_or(1);
        for (value, label) in self.x.ticks.iter().step_by(stride as usize) {
            let (x, _) = self.at(*value, 0.0);
            line(area, vec![(x, self.bottom), (x, self.bottom + GAP)], INK, 2)?;
            area.draw_text(label, &style(HPos::Center), (x, self.bottom + GAP + LINE / 2))?;
        }
        for (value, label) in &self.y.ticks {
            area.draw_text(label, &style(HPos::Right), (self.left - GAP, self.at(0.0, *value).1))?;
        }
        let title = fitted(chart.x.title(), WIDTH);
        let middle = ((self.left + self.right) / 2).min(WIDTH - width_of(&title) / 2);
        area.draw_text(&title, &style(HPos::Center), (middle, self.bottom + GAP + LINE * 3 / 2))?;
        let upright = style(HPos::Center).transform(FontTransform::Rotate270);
        area.draw_text(
            &fitted(chart.y.title(), PLOT_HEIGHT + 2 * LINE),
            &upright,
            (LINE / 2, (self.top + self.bottom) / 2),
        )
    }
}

pub fn svg(chart: &Chart) -> Result<String, DrawingAreaErrorKind<std::io::Error>> {
    let (mut legend, mut next) = (Vec::new(), (GAP, LINE * 3 / 2));
    for series in chart.series.iter().filter(|series| !series.name.is_empty()) {
        let name = fitted(&series.name, WIDTH - 2 * LINE);
        let width = FONT + width_of(&name);
        next = if next.0 + width > WIDTH { (GAP, next.1 + LINE) } else { next };
        legend.push((name, series.style, next));
        next.0 += width + FONT * 2 / 3;
    }
    let frame = Frame::new(chart, if legend.is_empty() { LINE + GAP } else { next.1 + LINE * 3 / 4 });
    let mut svg = String::new();
    let area = SVGBackend::with_string(&mut svg, (WIDTH as u32, (frame.bottom + 2 * GAP + 2 * LINE) as u32))
        .into_drawing_area();
    area.fill(&WHITE)?;
    area.draw_text(&fitted(&chart.title, WIDTH - GAP), &style(HPos::Left), (GAP, LINE / 2))?;
    for (name, look, (x, y)) in legend {
        if chart.series[0].look == Look::Bars {
            bar(&area, [(x, y - GAP), (x + 2 * GAP, y + GAP)], look)?;
        } else {
            marker(&area, (x + GAP, y), look, true)?;
        }
        area.draw_text(&name, &style(HPos::Left), (x + FONT, y))?;
    }
    frame.draw(&area, chart)?;

    for (index, series) in chart.series.iter().enumerate() {
        // Series that share a category stand side by side.
        let count = chart.series.len() as f64;
        if series.look == Look::Bars {
            let edge = |nth: usize| 0.8 * (nth as f64 / count - 0.5);
            for Point { x, y, .. } in series.points.iter().filter(|point| point.y > 0.0) {
                bar(&area, [frame.at(x + edge(index), *y), frame.at(x + edge(index + 1), 0.0)], series.style)?;
            }
            continue;
        }
        let dodge = if chart.x.categories().is_some() {
            (index as f64 - (count - 1.0) / 2.0)
                * (0.7 / count).min(if series.look == Look::Points { 0.15 } else { 0.06 })
        } else {
            0.0
        };
        let (place, colour) =
            (|point: &Point| frame.at(point.x + dodge, point.y), COLOURS[series.style % COLOURS.len()]);
        if series.look != Look::Points {
            line(&area, series.points.iter().map(place).collect(), colour, 3)?;
        }
        for (at, point) in series.points.iter().enumerate() {
            if let Some(ends) = point.interval {
                let end = |value: f64| {
                    place(&if frame.sideways { Point { x: value, ..*point } } else { Point { y: value, ..*point } })
                };
                line(&area, ends.map(end).into(), colour, 4)?;
            }
            if series.look != Look::Line || at + 1 == series.points.len() {
                marker(&area, place(point), series.style, point.filled)?;
            }
        }
    }
    area.present()?;
    drop(area);
    Ok(svg)
}
