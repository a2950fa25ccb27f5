//! What the files say of each text besides the text, such as its id. `predict` writes it beside its answers, so that
//! they can be joined to the input.

#[cfg(feature = "train")]
use serde_json::Value;

use super::formats::Grid;

#[derive(Debug, Clone, Default)]
pub struct Carried {
    /// The other columns of all the files.
    pub names: Vec<String>,
    /// For each example, its row among all the files' rows, from 0. Skipped rows count.
    pub rows: Vec<usize>,
    /// For each example, its cell under each of `names` that was known by then.
    cells: Vec<Vec<String>>,
    /// The number of rows read so far.
    met: usize,
}

impl Carried {
    /// The columns of `grid` to carry, with their names. A label is left behind, since `predict` writes its own.
    pub fn columns(grid: &Grid, texts: [Option<usize>; 2]) -> Vec<(usize, String)> {
        let left = [texts[0], texts[1], grid.named("label")];
        let name = |column: usize| match grid.header.get(column).filter(|name| !name.is_empty()) {
            Some(name) if !grid.header[..column].contains(name) => name.clone(),
            _ => format!("column_{}", column + 1),
        };
        let is_filled = |column: usize| (0..grid.rows()).any(|row| !grid.cell(row, column).is_empty());
        let others = (0..grid.width()).filter(|&column| !left.contains(&Some(column)) && is_filled(column));
        others.map(|column| (column, name(column))).collect()
    }

    /// Counts a row that gave no example.
    pub fn skip(&mut self) {
        self.met += 1;
    }

    /// Records the next example's cells, each with the name of its column.
    pub fn push<'a>(&mut self, named: impl Iterator<Item = (&'a str, &'a str)>) {
        let mut cells = Vec::new();
        for (name, cell) in named {
            let column = self.names.iter().position(|known| known == name).unwrap_or_else(|| {
                self.names.push(name.to_owned());
                self.names.len() - 1
            });
            cells.resize(self.names.len(), String::new());
            cells[column] = cell.to_owned();
        }
        self.cells.push(cells);
        self.rows.push(self.met);
        self.met += 1;
    }

    /// One column's value for each example. They are numbers if all are whole numbers that JSON holds exactly, and
    /// otherwise texts, so that an id such as `007` stays as it is.
    #[cfg(feature = "train")]
    pub fn values(&self, column: usize) -> Vec<Value> {
        let cells = self.cells.iter().map(|cells| cells.get(column).map_or("", String::as_str));
        let whole = |cell: &str| {
            let number = cell.parse::<i64>().ok()?;
            (number.unsigned_abs() < 1 << 53 && number.to_string() == cell).then(|| number.into())
        };
        let text = |cell: &str| if cell.is_empty() { Value::Null } else { cell.into() };
        cells.clone().map(whole).collect::<Option<_>>().unwrap_or_else(|| cells.map(text).collect())
    }
}
