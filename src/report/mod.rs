//! Analyses as tables, figures and pages. Computes no statistic, and reads nothing but the results.

pub mod answers;
mod block;
mod boba;
mod browser;
mod chart;
mod contents;
mod effects;
mod escape;
pub mod exhibit;
mod files;
mod findings;
mod names;
pub mod notebook;
mod number;
mod numbers;
mod page;
mod pagination;
mod published;
mod references;
mod rounds;
mod sections;
pub mod summary;
mod table;
mod templates;
mod terminal;
mod units;
mod wording;

pub use crate::options::ReportOptions;
pub use files::Report;
pub use page::Page;
pub use rounds::model::english_model;
pub(crate) use sections::answer_in_words;
