//! Prodigy's `db-out`, in which each row's `answer` says whether the annotator accepted it.

use crate::data::dataset::Labels;
use crate::data::formats::Grid;
use crate::options::Layout;
use crate::system::error::Result;

pub fn recognise(grid: Grid, layout: &Layout, labels: Labels) -> Result<Grid> {
    let is_answer =
        |&column: &usize| grid.sample().all(|row| ["accept", "reject", "ignore", ""].contains(&grid.cell(row, column)));
    let answer = grid.named("answer").filter(is_answer).filter(|_| labels != Labels::Ignored);
    let given = layout.label.as_deref().and_then(|name| grid.column(name).ok());
    // A choice is in `accept`, a yes-or-no question in `label`, and entities in `spans`.
    let label = given.or_else(|| ["accept", "label", "spans"].iter().find_map(|name| grid.named(name)));
    let Some((answer, label)) = answer.zip(label).filter(|(answer, label)| answer != label) else { return Ok(grid) };
    if grid.sample().all(|row| grid.cell(row, answer).is_empty()) {
        return Ok(grid);
    }

    // Where every row asks about the same label, a rejection is the other class. Otherwise the class is unknown.
    let first = grid.cell(0, label);
    let is_binary = grid.named("label") == Some(label) && (0..grid.rows()).all(|row| grid.cell(row, label) == first);
    let mut new = grid.emptied(grid.header.clone());
    for row in 0..grid.rows() {
        let mut cells: Vec<String> = (0..grid.width()).map(|column| grid.cell(row, column).to_owned()).collect();
        let reason = match grid.cell(row, answer) {
            "reject" if is_binary => {
                cells[label].insert_str(0, "not ");
                None
            }
            "reject" => Some("that the annotator rejected"),
            "ignore" => Some("that the annotator ignored"),
            "" => Some("that no annotator answered"),
            _ => None,
        };
        // Prodigy leaves `spans` out where a text has none.
        if cells[label].is_empty() && grid.named("spans") == Some(label) {
            cells[label] = "[]".into();
        }
        match reason {
            Some(reason) => new.left_out.push((reason, grid.place(row))),
            None => new.push_row(cells, grid.line(row))?,
        }
    }
    (new.format, new.roles.label) = (format!("{} from Prodigy", grid.format), Some(label));
    Ok(new)
}
