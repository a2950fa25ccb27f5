//! The sections of a report, in their order. A new one is a file here and a line in [`page()`].

mod answer;
mod arms;
mod method;
mod paper;
mod rescued;
mod scores;
mod tuning;

pub(super) use paper::printed;
pub use scores::cell_tables;

use super::chart::Chart;
use super::table::Entry;
use super::{Block, Figure, Page, page, wording};
use crate::analysis::{Analysis, CellResult};
use crate::stats::order::grouped;
use crate::study::Cell;

type Build = fn(&Analysis<'_>) -> Vec<Block>;

pub(super) fn page(analysis: &Analysis<'_>) -> Page {
    let builders: [(&str, &str, Build); 8] = [
        ("answer", "The answer", answer::in_words),
        ("scores", "Scores", scores::blocks),
        ("effects", "Effects", answer::in_detail),
        ("arms", "What the arms did to the text", arms::blocks),
        ("paper", "The analysis of Longpre et al.", paper::blocks),
        ("rescued", "Examples that only augmentation gets right", rescued::blocks),
        ("tuning", "Seeds and tuning", tuning::blocks),
        ("method", "Method", method::blocks),
    ];
    let unfinished = (!analysis.unfinished.is_empty()).then(|| unfinished(analysis));
    Page {
        name: analysis.results.name().into(),
        question: "does augmentation help?",
        provenance: wording::provenance(analysis),
        headline: wording::headline(analysis),
        sections: page::sections(builders.map(|(id, title, build)| (id, title, build(analysis))), unfinished),
        methods: wording::methods(analysis),
        numbers: super::numbers::all(analysis),
        ..Page::default()
    }
}

/// The cells and the verdicts.
pub(super) fn in_brief(analysis: &Analysis<'_>) -> Vec<Block> {
    cell_tables(analysis).into_iter().map(Block::Table).chain(answer::in_words(analysis)).collect()
}

fn unfinished(analysis: &Analysis<'_>) -> String {
    format!(
        " Unfinished: {} of the study's {} cells are missing.",
        analysis.unfinished.len(),
        analysis.results.manifest.study.cells.len()
    )
}

pub(super) fn figure(name: &str, caption: impl Into<String>, panels: impl IntoIterator<Item = Chart>) -> Block {
    let panels = panels.into_iter().filter(|panel| !panel.series.is_empty() || !panel.svg.is_empty()).collect();
    Block::Figure(Figure { name: name.into(), caption: caption.into(), panels })
}

/// The titles of the columns that [`keys`] fills.
const KEYS: [&str; 4] = ["Model", "Dataset", "Size", "Arm"];

fn keys(cell: &Cell) -> Vec<Entry> {
    vec![
        Entry::text(&cell.model),
        Entry::text(&cell.dataset),
        Entry::text(wording::size_name(cell.size)),
        Entry::text(&cell.augmentation),
    ]
}

/// What the figures of a report share.
struct Panels<'a> {
    arms: Vec<&'a str>,
    several_models: bool,
}

impl<'a> Panels<'a> {
    fn new(analysis: &Analysis<'a>) -> Self {
        Self {
            arms: analysis.axis(|cell| cell.augmentation.as_str()),
            several_models: analysis.axis(|cell| &cell.model).len() > 1,
        }
    }

    fn style(&self, arm: &str) -> usize {
        let others = self.arms.iter().filter(|other| **other != crate::study::BASELINE);
        others.zip(1..).find(|(other, _)| **other == arm).map_or(0, |(_, style)| style)
    }

    fn title(&self, cell: &Cell) -> String {
        if self.several_models { format!("{}, {}", cell.dataset, cell.model) } else { cell.dataset.clone() }
    }

    /// The finished cells of each model and dataset.
    fn each<'b>(&self, analysis: &'b Analysis<'a>) -> Vec<Vec<&'b CellResult<'a>>> {
        grouped(&analysis.cells, |result| (&result.cell.model, &result.cell.dataset))
            .into_iter()
            .map(|(_, cells)| cells)
            .collect()
    }
}

/// An axis of the sizes among `cells`, and each size's place on it.
fn size_axis<'a>(cells: impl Iterator<Item = &'a Cell>) -> (super::chart::Axis, impl Fn(&Cell) -> f64) {
    let mut sizes = crate::stats::order::distinct(cells.map(|cell| cell.size));
    sizes.sort_unstable();
    let axis = super::chart::Axis::Categories(
        "Training examples".into(),
        sizes.iter().map(|&size| wording::size_name(size)).collect(),
    );
    (axis, move |cell: &Cell| sizes.partition_point(|&size| size < cell.size) as f64)
}
