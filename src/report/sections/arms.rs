//! What each arm did: what its rows look like, whether they keep their labels, and what they cost.

use crate::analysis::Analysis;
use crate::report::block::Block;
use crate::report::names::Names;
use crate::report::number::{fixed, percent};
use crate::report::table::{Entry, Table};
use crate::results::extras::{Agreement, Edits};

/// One arm's draw of rows on one dataset.
struct Draw<'a> {
    dataset: &'a str,
    arm: &'a str,
    edits: &'a Edits,
}

pub fn blocks(analysis: &Analysis<'_>) -> Vec<Block> {
    let (extras, names) = (&analysis.results.extras, Names::of(analysis.results));
    let mut draws = Vec::new();
    for dataset in analysis.axis(|cell| &cell.dataset) {
        for arm in analysis.axis(|cell| &cell.augmentation) {
            let edits = extras.edits.get(dataset).and_then(|arms| arms.get(arm));
            draws.extend(edits.map(|edits| Draw { dataset, arm, edits }));
        }
    }
    if draws.is_empty() {
        return vec![Block::Missing("Augmented examples", "the results hold no rows of any augmenting arm.")];
    }
    let mut blocks = vec![Block::Table(edits_table(analysis, &names, &draws))];
    if draws.iter().any(|draw| draw.edits.cost.is_some()) {
        blocks.push(Block::Table(costs_table(analysis, &names, &draws)));
    }
    for Draw { dataset, arm, edits } in draws {
        let title = format!("{} on {}", names.arm(arm), names.dataset(dataset));
        blocks.extend(edits.notes.iter().map(|note| Block::Paragraph(format!("For {title}, {note}."))));
        if !edits.examples.is_empty() {
            blocks.push(Block::Excerpts { title: title.clone(), rows: edits.examples.clone() });
        }
        let judged = extras.agreement.get(dataset).into_iter().flatten();
        for (model, rows) in judged.filter_map(|(model, agreement)| Some((model, agreement.disputed.get(arm)?))) {
            let title = format!("{title}: rows whose label {} disputes", names.model(model));
            blocks.push(Block::Excerpts { title, rows: rows.clone() });
        }
    }
    blocks
}

fn edits_table(analysis: &Analysis<'_>, names: &Names<'_>, draws: &[Draw<'_>]) -> Table {
    let models = analysis.axis(|cell| &cell.model);
    let row = |&Draw { dataset, arm, edits }: &Draw<'_>| {
        let agreement = |model: &String| analysis.results.extras.agreement.get(dataset)?.get(model);
        let share = |agreement: &Agreement| agreement.shares.get(arm).copied();
        let unchanged = edits.mean_distance.map(|_| edits.unchanged as f64 / edits.rows.max(1) as f64);
        let figures = [
            Entry::text(names.dataset(dataset)),
            Entry::text(names.arm(arm)),
            Entry::count(edits.rows),
            Entry::number(unchanged, percent),
            Entry::number(edits.mean_distance, |distance| fixed(distance, 1)),
            Entry::number(100.0 * edits.new_words, |share| fixed(share, 1)),
            Entry::number(edits.variety, percent),
        ];
        let kept = models.iter().map(|model| Entry::number(agreement(model).and_then(share), percent));
        figures.into_iter().chain(kept).collect()
    };
    let kept = |model: &&String| match models.len() {
        1 => "Label kept (%)".into(),
        _ => format!("Label kept, {} (%)", names.model(model)),
    };
    let header = ["Dataset", "Arm", "Rows", "Unchanged (%)", "Edit distance", "New words (%)", "Variety (%)"];
    let header = header.map(String::from).into_iter().chain(models.iter().map(kept));
    let mut caption = "One draw of each arm's rows from the smallest training sample. Edit distance is in words. New words are those \
        that the sample lacks. A label is kept if the best model trained on that sample without augmentation gives the row its source's label."
        .to_owned();
    if draws.iter().any(|draw| draw.edits.variety.is_some()) {
        caption += " Variety is the share of the rows' pairs of neighbouring words that occur neither in the sample nor in an earlier row.";
    }
    Table::new("edits", &caption, header, draws.iter().map(row).collect::<Vec<_>>()).trimmed(1)
}

fn costs_table(analysis: &Analysis<'_>, names: &Names<'_>, draws: &[Draw<'_>]) -> Table {
    let row = |&Draw { dataset, arm, edits }: &Draw<'_>| {
        let cost = edits.cost.unwrap_or_default();
        let count = |count: usize| if count > 0 { Entry::count(count) } else { Entry::Empty };
        let cells = analysis.results.trials.iter().map(|trial| (&trial.key.cell, trial.seconds));
        let own = cells.filter(|(cell, _)| cell.dataset == dataset && cell.augmentation == arm);
        vec![
            Entry::text(names.dataset(dataset)),
            Entry::text(names.arm(arm)),
            count(cost.requests),
            count(cost.prompt_tokens),
            count(cost.reply_tokens),
            Entry::number(edits.cost.map(|cost| cost.seconds), |seconds| fixed(seconds, 1)),
            Entry::number(own.filter_map(|(_, seconds)| seconds).sum::<f64>(), |seconds| fixed(seconds, 1)),
        ]
    };
    let header = ["Dataset", "Arm", "Requests", "Prompt tokens", "Reply tokens", "Generation (s)", "Trials (s)"];
    let caption = "What a language model or a translator took for the draw of rows above, when it first made them. Replies that \
        were dropped count too, and a translator's request is a sentence. The last column is the time of all the arm's trials, in \
        which any rows that were not made beforehand are made.";
    Table::new("costs", caption, header, draws.iter().map(row).collect::<Vec<_>>()).trimmed(1)
}
