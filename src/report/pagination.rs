//! Splits a table into floats that each fit a page of a two-column paper.

use serde::Serialize;

/// About how many characters of a small font fit across one column, and across the page.
const COLUMN_CHARACTERS: usize = 52;
const PAGE_CHARACTERS: usize = 100;
/// The space between two columns, in characters.
const SEPARATION: usize = 2;
/// The rows that fit a page above a long caption. A heading with its rule is as high as one and a half rows.
const PAGE_ROWS: f64 = 36.0;
const HEADING_ROWS: f64 = 1.5;

/// Some rows under one heading, which may be empty.
#[derive(Debug, Clone, Serialize)]
pub struct RowBlock {
    pub heading: String,
    pub rows: Vec<usize>,
}

/// The columns and the rows of one float.
#[derive(Debug, Clone, Serialize)]
pub struct Part {
    columns: Vec<usize>,
    blocks: Vec<RowBlock>,
}

/// Keeps `items` in order, in groups that each cost no more than `limit`, unless one item alone does.
fn packed<T>(items: impl IntoIterator<Item = T>, cost: impl Fn(&T) -> f64, limit: f64) -> Vec<Vec<T>> {
    let (mut groups, mut used) = (Vec::<Vec<T>>::new(), 0.0);
    for item in items {
        used += cost(&item);
        match groups.last_mut().filter(|_| used <= limit) {
            Some(group) => group.push(item),
            None => {
                used = cost(&item);
                groups.push(vec![item]);
            }
        }
    }
    groups
}

/// The floats of a table whose columns have these `widths`, and whether they need both columns of the page. The first
/// `hidden` columns are not shown. Only a table that hides some has one column that names its rows, so only that kind
/// is split between columns.
pub fn parts(widths: &[usize], hidden: usize, blocks: &[RowBlock]) -> (Vec<Part>, bool) {
    let width = |column: &usize| (widths[*column] + SEPARATION) as f64;
    let column_groups: Vec<Vec<usize>> = if hidden == 0 {
        vec![(0..widths.len()).collect()]
    } else {
        let room = (PAGE_CHARACTERS as f64 - width(&hidden)).max(PAGE_CHARACTERS as f64 / 2.0);
        let groups = |limit: f64| packed(hidden + 1..widths.len(), width, limit);
        // The narrowest limit that takes no more floats spreads the columns evenly over them.
        let even = (1..).map(|limit| groups(f64::from(limit))).find(|even| even.len() <= groups(room).len());
        even.into_iter().flatten().map(|group| [vec![hidden], group].concat()).collect()
    };
    let heading = |block: &RowBlock| if block.heading.is_empty() { 0.0 } else { HEADING_ROWS };
    let pieces = blocks.iter().flat_map(|block| {
        let rows = block.rows.chunks((PAGE_ROWS - heading(block)) as usize);
        rows.map(|rows| RowBlock { heading: block.heading.clone(), rows: rows.into() })
    });
    let pages = packed(pieces, |block| heading(block) + block.rows.len() as f64, PAGE_ROWS);
    let wide = column_groups.iter().any(|group| group.iter().map(width).sum::<f64>() > COLUMN_CHARACTERS as f64);
    let part = |columns: &Vec<usize>, blocks: &Vec<RowBlock>| Part { columns: columns.clone(), blocks: blocks.clone() };
    (column_groups.iter().flat_map(|columns| pages.iter().map(|blocks| part(columns, blocks))).collect(), wide)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_entry_is_in_one_float_and_every_float_fits() {
        for (datasets, arms, settings) in [(1, 2, 1), (6, 3, 15), (7, 4, 2), (20, 50, 3)] {
            let widths = [vec![30, 4, 16], vec![9; datasets]].concat();
            let block = |nth: usize| RowBlock { heading: "h".into(), rows: (nth * arms..(nth + 1) * arms).collect() };
            let (parts, wide) = parts(&widths, 2, &(0..settings).map(block).collect::<Vec<_>>());
            let mut entries = Vec::new();
            for Part { columns, blocks } in &parts {
                let rows: Vec<usize> = blocks.iter().flat_map(|block| block.rows.clone()).collect();
                assert!(columns[0] == 2 && columns.len() <= 8 && rows.len() + blocks.len() <= 36);
                entries.extend(columns[1..].iter().flat_map(|column| rows.iter().map(move |row| (*row, *column))));
            }
            entries.sort_unstable();
            let all = (0..arms * settings).flat_map(|row| (3..3 + datasets).map(move |column| (row, column)));
            assert_eq!((entries, wide), (all.collect(), datasets > 1));
        }
    }
}
