//! A table as data, and its plain-text forms. Templates render the HTML and the LaTeX.

use serde::Serialize;

use super::{escape, number};
use crate::stats::Estimate;
use crate::system::error::{Error, Result};

#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(tag = "kind", content = "of", rename_all = "lowercase")]
pub enum Entry {
    Text(String),
    Number(String),
    /// A mean, and half the width of its interval.
    Spread(String, String),
    Interval(String, String),
    Empty,
}

impl Entry {
    pub fn text(text: impl ToString) -> Self {
        Self::Text(text.to_string())
    }

    pub fn count(count: usize) -> Self {
        Self::Number(count.to_string())
    }

    pub fn number(value: impl Into<Option<f64>>, format: impl Fn(f64) -> String) -> Self {
        value.into().map_or(Self::Empty, |value| Self::Number(format(value)))
    }

    /// In points.
    pub fn score(score: Estimate) -> Self {
        Self::score_to(score, 2)
    }

    pub fn score_to(score: Estimate, decimals: usize) -> Self {
        let mean = number::fixed(score.mean, decimals);
        match score.half_width {
            Some(half) => Self::Spread(mean, number::fixed(half, decimals)),
            None => Self::Number(mean),
        }
    }

    /// In points.
    pub fn interval(interval: Option<[f64; 2]>) -> Self {
        Self::interval_to(interval, 2)
    }

    pub fn interval_to(interval: Option<[f64; 2]>, decimals: usize) -> Self {
        let ends = interval.map(|ends| ends.map(|end| number::signed_to(end, decimals)));
        ends.map_or(Self::Empty, |[low, high]| Self::Interval(low, high))
    }

    fn plain(&self, escape: fn(&str) -> String) -> String {
        match self {
            Self::Text(text) => escape(text),
            Self::Number(number) => number.clone(),
            Self::Spread(mean, half) => format!("{mean} ± {half}"),
            Self::Interval(low, high) => format!("{low} to {high}"),
            Self::Empty => "-".into(),
        }
    }
}

#[derive(Debug, Clone, Serialize)]
pub struct Column {
    title: String,
    numeric: bool,
}

#[derive(Debug, Clone, Serialize)]
pub struct Table {
    pub name: String,
    pub caption: String,
    columns: Vec<Column>,
    rows: Vec<Vec<Entry>>,
    /// Too wide for one column of a paper.
    wide: bool,
    /// Filled in once it is rendered.
    pub tex: String,
}

/// About how many characters fit across one column of a two-column paper, in a small font.
const COLUMN_CHARACTERS: usize = 52;

impl Table {
    pub fn new<S: ToString>(
        name: impl Into<String>,
        caption: impl Into<String>,
        header: impl IntoIterator<Item = S>,
        rows: Vec<Vec<Entry>>,
    ) -> Self {
        let column = |(index, title): (usize, S)| Column {
            title: title.to_string(),
            numeric: !rows.iter().any(|row| matches!(row[index], Entry::Text(_))),
        };
        let columns = header.into_iter().enumerate().map(column).collect();
        Self { name: name.into(), caption: caption.into(), columns, rows, wide: false, tex: String::new() }.measured()
    }

    fn measured(self) -> Self {
        Self {
            wide: widths(&self.lines(escape::line)).iter().map(|width| width + 2).sum::<usize>() > COLUMN_CHARACTERS,
            ..self
        }
    }

    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    /// Leaves out the columns that are empty throughout, and moves those of the first `keys` that never vary to the
    /// caption.
    pub fn trimmed(mut self, keys: usize) -> Self {
        let mut constants = Vec::new();
        for index in (0..self.columns.len()).rev().filter(|_| !self.rows.is_empty()).collect::<Vec<_>>() {
            let first = self.rows[0][index].clone();
            if self.rows.iter().all(|row| row[index] == first) && (index < keys || first == Entry::Empty) {
                let title = self.columns.remove(index).title;
                constants.extend((first != Entry::Empty).then(|| format!(" {title}: {}.", first.plain(str::to_owned))));
                self.rows.iter_mut().for_each(|row| _ = row.remove(index));
            }
        }
        self.caption.extend(constants.into_iter().rev());
        self.measured()
    }

    fn lines(&self, escape: fn(&str) -> String) -> Vec<Vec<String>> {
        let header = self.columns.iter().map(|column| escape(&column.title)).collect();
        [header]
            .into_iter()
            .chain(self.rows.iter().map(|row| row.iter().map(|entry| entry.plain(escape)).collect()))
            .collect()
    }

    fn aligned(&self, lines: &[Vec<String>], gap: &str) -> Vec<String> {
        let widths = widths(lines);
        let cell = |((text, column), &width): ((&String, &Column), &usize)| {
            if column.numeric { format!("{text:>width$}") } else { format!("{text:<width$}") }
        };
        lines
            .iter()
            .map(|line| line.iter().zip(&self.columns).zip(&widths).map(cell).collect::<Vec<_>>().join(gap))
            .collect()
    }

    pub fn terminal(&self) -> String {
        self.aligned(&self.lines(escape::line), "   ").iter().map(|line| format!("  {}\n", line.trim_end())).collect()
    }

    pub fn markdown(&self) -> String {
        let mut lines = self.lines(escape::markdown);
        lines.insert(1, self.columns.iter().map(|column| if column.numeric { "--:" } else { ":--" }.into()).collect());
        let body: String = self.aligned(&lines, " | ").iter().map(|line| format!("| {line} |\n")).collect();
        format!("{body}\n{}\n", escape::markdown(&self.caption))
    }

    /// Every number has a cell to itself.
    pub fn csv(&self) -> Result<Vec<u8>> {
        let suffixes = |index: usize| {
            let pair = |row: &Vec<Entry>| match row[index] {
                Entry::Spread(..) => Some(&["", " half-width"][..]),
                Entry::Interval(..) => Some(&[" low", " high"][..]),
                _ => None,
            };
            self.rows.iter().find_map(pair).unwrap_or(&[""])
        };
        let suffixes: Vec<&[&str]> = (0..self.columns.len()).map(suffixes).collect();
        let titles = self.columns.iter().zip(&suffixes).flat_map(|(column, suffixes)| {
            suffixes.iter().map(|suffix| escape::spreadsheet(&format!("{}{suffix}", column.title)))
        });
        let cells = |(entry, suffixes): (&Entry, &&[&str])| {
            let number = |text: &str| text.trim_start_matches('+').to_owned();
            let both = match entry {
                Entry::Text(text) => [escape::spreadsheet(text), String::new()],
                Entry::Number(text) => [number(text), String::new()],
                Entry::Spread(first, second) | Entry::Interval(first, second) => [number(first), number(second)],
                Entry::Empty => Default::default(),
            };
            both.into_iter().take(suffixes.len())
        };
        let mut writer = csv::Writer::from_writer(Vec::new());
        let written = writer.write_record(titles).and_then(|()| {
            self.rows.iter().try_for_each(|row| writer.write_record(row.iter().zip(&suffixes).flat_map(cells)))
        });
        written.map_err(|error| Error::failure(error.to_string()))?;
        writer.into_inner().map_err(|error| Error::failure(error.to_string()))
    }
}

fn widths(lines: &[Vec<String>]) -> Vec<usize> {
    (0..lines[0].len()).map(|column| lines.iter().map(|line| line[column].chars().count()).max().unwrap_or(0)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_table_has_every_plain_form() {
        let score = Estimate { mean: 84.0, deviation: None, half_width: Some(0.5) };
        let rows = vec![
            vec![
                Entry::text("m"),
                Entry::text("=a|b"),
                Entry::score(score),
                Entry::number(-1.0, number::signed),
                Entry::Empty,
            ],
            vec![Entry::text("m"), Entry::text("eda"), Entry::Empty, Entry::number(2.0, number::signed), Entry::Empty],
        ];
        let table = Table::new("t", "Scores.", ["Model", "Arm", "Score", "Gain", "p"], rows).trimmed(2);
        assert_eq!(
            String::from_utf8(table.csv().unwrap()).unwrap(),
            "Arm,Score,Score half-width,Gain\n'=a|b,84.00,0.50,-1.00\neda,,,2.00\n"
        );
        assert_eq!(
            table.terminal(),
            "  Arm           Score    Gain\n  =a|b   84.00 ± 0.50   -1.00\n  eda               -   +2.00\n"
        );
        assert!(
            table.markdown().ends_with(
                "| =a\\|b | 84.00 ± 0.50 | -1.00 |\n| eda   |            - | +2.00 |\n\nScores. Model: m.\n"
            )
        );
    }
}
