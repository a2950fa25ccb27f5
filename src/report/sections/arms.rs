//! What each arm's rows look like.

use crate::analysis::Analysis;
use crate::report::block::Block;
use crate::report::number::{fixed, percent};
use crate::report::table::{Entry, Table};

pub fn blocks(analysis: &Analysis<'_>) -> Vec<Block> {
    let (extras, arms, models) =
        (&analysis.results.extras, analysis.axis(|cell| &cell.augmentation), analysis.axis(|cell| &cell.model));
    let (mut rows, mut excerpts) = (Vec::new(), Vec::new());
    for dataset in analysis.axis(|cell| &cell.dataset) {
        for (arm, edits) in arms.iter().filter_map(|&arm| Some((arm, extras.edits.get(dataset)?.get(arm)?))) {
            let agreed = |model: &&String| {
                Entry::number(
                    extras.agreement.get(dataset).and_then(|models| models.get(*model)?.shares.get(arm).copied()),
                    percent,
                )
            };
            let figures = [
                Entry::text(dataset),
                Entry::text(arm),
                Entry::count(edits.rows),
                Entry::number(edits.unchanged as f64 / edits.rows.max(1) as f64, percent),
                Entry::number(edits.mean_distance, |distance| fixed(distance, 1)),
                Entry::number(100.0 * edits.new_words, |share| fixed(share, 1)),
            ];
            rows.push(figures.into_iter().chain(models.iter().map(agreed)).collect());
            excerpts
                .extend(edits.notes.iter().map(|note| Block::Paragraph(format!("For {arm} on {dataset}, {note}."))));
            excerpts.extend(
                (!edits.examples.is_empty())
                    .then(|| Block::Excerpts { title: format!("{arm} on {dataset}"), rows: edits.examples.clone() }),
            );
        }
    }
    if rows.is_empty() {
        return vec![Block::Missing("Augmented examples", "the results hold no rows of any augmenting arm.")];
    }
    let kept =
        |model: &&String| if models.len() > 1 { format!("Label kept, {model} (%)") } else { "Label kept (%)".into() };
    let header = ["Dataset", "Arm", "Rows", "Unchanged (%)", "Edit distance", "New words (%)"]
        .map(String::from)
        .into_iter()
        .chain(models.iter().map(kept));
    let caption = "One draw of each arm's rows from the smallest training sample. Edit distance is in words. New words are those \
        that the sample lacks. A label is kept if the best model trained on that sample without augmentation gives the row its source's label.";
    [Block::Table(Table::new("edits", caption, header, rows).trimmed(1))].into_iter().chain(excerpts).collect()
}
