//! From trials to cells and comparisons. The paper's own analysis is in [`paper`]; our verdict is in [`Comparison`].

pub mod answers;
pub mod boba;
mod cells;
mod comparisons;
pub mod paper;
pub mod rescued;
mod selection;
pub mod tuning;

use std::collections::HashMap;

pub use cells::CellResult;
pub use comparisons::{Comparison, Pooled, Remedy};
pub use selection::{Selected, test_of};

use crate::results::{Origin, Results, Status, Trial};
use crate::stats::objective::{Direction, Objective};
use crate::stats::order::distinct;
use crate::study::{Cell, Protocol, TrainSize};
use crate::system::error::Result;

/// Any results, analysed as their kind asks.
pub enum Analysed<'a> {
    /// Those of Algorithm 1, whether measured, imported or published.
    Arms(Analysis<'a>),
    Boba(boba::BobaAnalysis<'a>),
    Answers(answers::Scored),
}

impl<'a> Analysed<'a> {
    pub fn of(results: &'a Results) -> Result<Self> {
        Ok(match &results.manifest.study.boba {
            Some(design) => Self::Boba(boba::BobaAnalysis::of(results, design)),
            None if results.manifest.origin == Origin::Scored => Self::Answers(answers::Scored::stored(results)?),
            None => Self::Arms(Analysis::of(results)?),
        })
    }
}

/// Whether some of `trials` were trained on a CPU and others on a GPU.
pub fn mix_devices<'a>(trials: impl IntoIterator<Item = &'a Trial>) -> bool {
    let finished = trials.into_iter().filter(|trial| trial.status != Status::Failed);
    distinct(finished.filter_map(Trial::ran_on_gpu)).len() > 1
}

pub struct Analysis<'a> {
    pub results: &'a Results,
    /// In the design's order.
    pub cells: Vec<CellResult<'a>>,
    /// The design's cells that have no result yet.
    pub unfinished: Vec<&'a Cell>,
    pub comparisons: Vec<Comparison>,
    pub pooled: Vec<Pooled>,
    places: HashMap<&'a Cell, usize>,
    sizes: Vec<TrainSize>,
}

impl<'a> Analysis<'a> {
    pub fn of(results: &'a Results) -> Result<Self> {
        let (cells, unfinished) = cells::all(results)?;
        let places = cells.iter().enumerate().map(|(place, result)| (result.cell, place)).collect();
        let mut sizes = distinct(results.manifest.study.cells.iter().map(|cell| cell.size));
        sizes.sort_unstable();
        let mut analysis =
            Self { results, cells, unfinished, comparisons: Vec::new(), pooled: Vec::new(), places, sizes };
        analysis.comparisons = comparisons::all(&analysis);
        analysis.pooled = comparisons::pool(&analysis);
        Ok(analysis)
    }

    pub fn protocol(&self) -> &'a Protocol {
        &self.results.manifest.study.protocol
    }

    pub fn objective(&self, dataset: &str) -> &'a Objective {
        self.results.objective(dataset)
    }

    /// Which way the test score of `dataset` is better.
    pub fn direction(&self, dataset: &str) -> Direction {
        self.objective(dataset).test.direction
    }

    /// The smallest difference worth having, in the units of the test score of `dataset`.
    pub fn margin(&self, dataset: &str) -> f64 {
        self.objective(dataset).margin.unwrap_or(self.protocol().margin)
    }

    /// The margin of every dataset, if they all have the same.
    pub fn shared_margin(&self) -> Option<f64> {
        if let [only] = self.axis(|cell| self.margin(&cell.dataset))[..] { Some(only) } else { None }
    }

    /// Whether the test scores of all the datasets are in the same units, so that they can be averaged.
    pub fn has_one_unit(&self) -> bool {
        let tests = self.axis(|cell| &self.objective(&cell.dataset).test);
        tests.iter().all(|test| test.has_units_of(tests[0]))
    }

    /// Whether each repeat of `cell` draws other training examples. It cannot if it takes all that there are.
    pub fn draws_samples(&self, cell: &Cell) -> bool {
        let mut datasets = self.results.manifest.study.setup.iter().flat_map(|setup| &setup.datasets);
        let available = datasets.find(|dataset| dataset.name == cell.dataset).map(|dataset| dataset.train);
        matches!(cell.size, TrainSize::PerClass(_))
            || matches!(cell.size, TrainSize::Rows(rows) if available.is_none_or(|available| rows < available))
    }

    pub fn origin(&self) -> Origin {
        self.results.manifest.origin
    }

    pub fn cell(&self, cell: &Cell) -> Option<&CellResult<'a>> {
        self.places.get(cell).map(|&place| &self.cells[place])
    }

    /// How many trials of the design's cells have `status`.
    pub fn count(&self, status: Status) -> usize {
        let is_planned = |cell: &Cell| self.places.contains_key(cell) || self.unfinished.contains(&cell);
        self.results.trials.iter().filter(|trial| trial.status == status && is_planned(&trial.key.cell)).count()
    }

    /// The design's training sizes, smallest first.
    pub fn sizes(&self) -> &[TrainSize] {
        &self.sizes
    }

    /// One part of every cell's name, each once, in the design's order.
    pub fn axis<T: PartialEq>(&self, part: impl Fn(&'a Cell) -> T) -> Vec<T> {
        distinct(self.results.manifest.study.cells.iter().map(part))
    }
}
