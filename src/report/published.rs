//! What a report on a published work has besides its cells.

use super::block::Block;
use super::table::{Entry, Table};
use crate::results::extras::Printed;

/// A table as the work printed it.
pub fn printed(table: &Printed) -> Block {
    let entry = |text: &str| match text.parse::<f64>() {
        _ if text.is_empty() => Entry::Empty,
        Ok(number) if number.is_finite() => Entry::Number(text.into()),
        _ => Entry::text(text),
    };
    let row = |row: &Vec<String>| {
        (0..table.header.len()).map(|column| entry(row.get(column).map_or("", String::as_str))).collect()
    };
    Block::Table(Table::new(
        format!("{} printed", table.name),
        &table.caption,
        &table.header,
        table.rows.iter().map(row).collect(),
    ))
}
