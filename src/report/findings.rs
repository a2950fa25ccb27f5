//! What the report and the summary ask of the analysis of any kind of results.

use super::page::Page;
use crate::analysis::Overview;

pub trait Findings {
    /// The cells and the comparisons.
    fn overview(&self) -> Overview<'_>;
    fn page(&self) -> Page;
    /// The scores and the answer, as `run` and `summary` print them.
    fn terminal(&self) -> String;
    /// The same as HTML, for a notebook.
    fn in_brief(&self) -> String;
    /// What a reader must know before trusting the answer.
    fn warnings(&self) -> Vec<String>;
}
