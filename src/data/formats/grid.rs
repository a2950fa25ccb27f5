//! Rows of text cells, held in one buffer.

use crate::system::error::{Error, Result};

/// The longest row, in bytes.
const ROW_LIMIT: usize = 16 << 20;

/// What a file's format or layout says about its columns. The user's flags come before it.
#[derive(Debug, Clone, Default)]
pub struct Roles {
    pub text: Option<usize>,
    pub text_b: Option<usize>,
    pub label: Option<usize>,
    /// Whether the text is a list of words, and the label a list of their tags.
    pub are_tags: bool,
    /// Columns that are neither text nor label.
    pub ignored: Vec<usize>,
}

#[derive(Debug, Default)]
pub struct Grid {
    /// The format, in words.
    pub format: String,
    /// Empty when the columns have no names.
    pub header: Vec<String>,
    pub roles: Roles,
    /// The rows of the file that the grid lacks, each with the reason and its place.
    pub left_out: Vec<(&'static str, String)>,
    pub notes: Vec<String>,
    /// Whether the file has only texts, one to a row.
    pub bare: bool,
    /// The character between the fields of a delimited file.
    pub separator: Option<char>,
    /// The file that the places refer to, if the grid was made from several.
    pub source: Option<String>,
    /// What a row's place is counted in, if not lines.
    pub unit: Option<&'static str>,
    /// All the cells, end to end.
    text: String,
    /// Where each cell ends in `text`, and each row among the cells.
    cell_ends: Vec<usize>,
    row_ends: Vec<usize>,
    places: Vec<u32>,
    /// Rows before this one are titles or the header.
    first: usize,
}

impl Grid {
    pub fn new(format: impl Into<String>) -> Self {
        Self { format: format.into(), ..Self::default() }
    }

    /// A grid with no rows and a new `header`, which says of the file what this one says.
    pub fn emptied(&self, header: Vec<String>) -> Self {
        let (left_out, notes) = (self.left_out.clone(), self.notes.clone());
        Self { header, left_out, notes, unit: self.unit, ..Self::new(&self.format) }
    }

    pub fn push_row<S: AsRef<str>>(&mut self, cells: impl IntoIterator<Item = S>, place: usize) -> Result<()> {
        cells.into_iter().for_each(|cell| self.push_cell(cell.as_ref()));
        self.end_row(place)
    }

    pub fn push_cell(&mut self, cell: &str) {
        self.text.push_str(cell);
        self.cell_ends.push(self.text.len());
    }

    /// Ends the row that starts at line `place`. A blank row is dropped.
    pub fn end_row(&mut self, place: usize) -> Result<()> {
        let first_cell = self.row_ends.last().copied().unwrap_or(0);
        let start = self.cell_start(first_cell);
        if self.text.len() - start > ROW_LIMIT {
            return Err(Error::input(format!("{} is longer than 16 MiB", self.place_at(place)))
                .help("check the file for a quote that is never closed, or shorten the row"));
        }
        if self.text[start..].trim().is_empty() {
            self.text.truncate(start);
            self.cell_ends.truncate(first_cell);
        } else {
            self.row_ends.push(self.cell_ends.len());
            self.places.push(place as u32);
        }
        Ok(())
    }

    fn cell_start(&self, cell: usize) -> usize {
        cell.checked_sub(1).map_or(0, |before| self.cell_ends[before])
    }

    /// Takes the first `count` rows out of the data.
    pub fn drop_first(&mut self, count: usize) {
        self.first += count;
    }

    /// Takes the first `count` rows out of the data, and frees their memory.
    pub fn forget_first(&mut self, count: usize) {
        let rows = std::mem::take(&mut self.first) + count;
        let Some(cells) = rows.checked_sub(1).map(|last| self.row_ends[last]) else { return };
        let bytes = self.cell_start(cells);
        for (ends, gone, shift) in [(&mut self.cell_ends, cells, bytes), (&mut self.row_ends, rows, cells)] {
            ends.drain(..gone);
            ends.iter_mut().for_each(|end| *end -= shift);
            ends.shrink_to_fit();
        }
        self.places.drain(..rows);
        self.text.drain(..bytes);
        self.text.shrink_to_fit();
    }

    pub fn rows(&self) -> usize {
        self.row_ends.len() - self.first
    }

    pub fn row(&self, row: usize) -> impl DoubleEndedIterator<Item = &str> + ExactSizeIterator + Clone {
        let row = self.first + row;
        let cells = row.checked_sub(1).map_or(0, |before| self.row_ends[before])..self.row_ends[row];
        cells.map(|cell| &self.text[self.cell_start(cell)..self.cell_ends[cell]])
    }

    /// A cell past the end of its row is empty.
    pub fn cell(&self, row: usize, column: usize) -> &str {
        let row = self.first + row;
        let cell = row.checked_sub(1).map_or(0, |before| self.row_ends[before]) + column;
        if cell < self.row_ends[row] { &self.text[self.cell_start(cell)..self.cell_ends[cell]] } else { "" }
    }

    /// The number of cells up to the last that holds something.
    pub fn filled_width(&self, row: usize) -> usize {
        self.row(row).rposition(|cell| !cell.trim().is_empty()).map_or(0, |last| last + 1)
    }

    /// Up to 2,000 rows from all over the file, which may be sorted.
    pub fn sample(&self) -> impl Iterator<Item = usize> + Clone + use<> {
        // With an even stride, labels that alternate would all look alike.
        (0..self.rows()).step_by((self.rows() / 2000) | 1)
    }

    /// The number of columns: the header's, or else that of most rows.
    pub fn width(&self) -> usize {
        if !self.header.is_empty() {
            return self.header.len();
        }
        let mut widths: Vec<usize> = self.sample().map(|row| self.filled_width(row)).collect();
        widths.sort_unstable();
        widths.chunk_by(|a, b| a == b).max_by_key(|run| run.len()).map_or(0, |run| run[0])
    }

    /// A column's name, or its number from 1.
    pub fn name(&self, column: usize) -> String {
        self.header.get(column).filter(|name| !name.is_empty()).cloned().unwrap_or_else(|| (column + 1).to_string())
    }

    pub fn names(&self) -> Vec<String> {
        (0..self.width()).map(|column| self.name(column)).collect()
    }

    /// The column called `name`, in any case and with a space or a hyphen for an underscore.
    pub fn named(&self, name: &str) -> Option<usize> {
        let exact = self.header.iter().position(|found| found == name);
        exact.or_else(|| self.header.iter().position(|found| same_name(found, name)))
    }

    /// The column that a user means by a name or a number.
    pub fn column(&self, wanted: &str) -> Result<usize> {
        let numbered = || {
            wanted.parse::<usize>().ok().filter(|number| (1..=self.width()).contains(number)).map(|number| number - 1)
        };
        self.named(wanted).or_else(numbered).ok_or_else(|| Error::unknown("column", wanted, &self.names()))
    }

    /// The number of the line, row or record of the file at which `row` starts.
    pub fn line(&self, row: usize) -> usize {
        self.places[self.first + row] as usize
    }

    /// Where `row` is in the file, such as "line 12".
    pub fn place(&self, row: usize) -> String {
        self.place_at(self.line(row))
    }

    pub fn place_at(&self, line: usize) -> String {
        format!("{} {line}", self.unit.unwrap_or("line"))
    }

    /// Refuses a row with more fields than there are columns, because its fields are then in the wrong columns.
    pub fn check_widths(&self) -> Result<()> {
        let width = self.width();
        match (0..self.rows()).find(|&row| self.filled_width(row) > width) {
            Some(row) => Err(Error::input(format!(
                "{} has {} fields, and the other rows {width}",
                self.place(row),
                self.filled_width(row)
            ))
            .help("put double quotes around a text that holds the separator, and double the quotes inside it")),
            None => Ok(()),
        }
    }
}

pub fn same_name(a: &str, b: &str) -> bool {
    let plain = |name: &str| name.trim().to_lowercase().replace([' ', '-'], "_");
    a.len() < 200 && plain(a) == plain(b)
}
