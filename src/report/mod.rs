//! Analyses as tables, figures and pages. Computes no statistic, and reads nothing but the results.

pub mod answers;
mod boba;
mod chart;
mod escape;
pub mod exhibit;
mod files;
pub mod notebook;
mod number;
mod numbers;
mod page;
mod sections;
pub mod summary;
mod table;
mod templates;
mod units;
mod wording;

use std::path::Path;

use serde::Serialize;

use crate::analysis::Analysed;
pub use crate::options::ReportOptions;
use crate::results::Results;
use crate::system::error::Result;
use chart::Chart;
pub use files::Report;
pub use page::Page;
use table::Table;
use templates::Templates;

/// A part of a report, under one heading.
#[derive(Serialize)]
struct Section {
    id: &'static str,
    title: &'static str,
    blocks: Vec<Block>,
}

#[derive(Serialize)]
#[serde(tag = "kind", content = "of", rename_all = "lowercase")]
enum Block {
    Paragraph(String),
    Warning(String),
    Verdicts(Vec<wording::Statement>),
    Table(Table),
    Figure(Figure),
    Excerpts {
        title: String,
        rows: Vec<crate::results::extras::Excerpt>,
    },
    /// Wrong answers. The report links to a page of them all.
    Errors(Vec<answers::Wrong>),
    /// The name of what a study cannot fill, and why.
    Missing(&'static str, &'static str),
}

/// Panels under one caption. Each is a file of its own, one column of a paper wide.
#[derive(Serialize)]
struct Figure {
    name: String,
    caption: String,
    panels: Vec<Chart>,
}

impl ReportOptions {
    /// Finds a fault in the templates before any work is done.
    pub fn check(&self) -> Result<()> {
        Templates::new(self.templates.as_deref()).map(drop)
    }
}

/// The scores and the verdicts: as text for a terminal, and as HTML for a notebook.
pub fn in_brief(analysed: &Analysed<'_>) -> (String, String) {
    match analysed {
        Analysed::Arms(analysis) => (
            wording::terminal(analysis, &sections::cell_tables(analysis)),
            page::fragment(&sections::in_brief(analysis)),
        ),
        Analysed::Boba(analysis) => (boba::terminal(analysis), page::fragment(&boba::in_brief(analysis))),
        Analysed::Answers(scored) => (answers::terminal(scored, None), answers::page(scored, None).in_brief()),
    }
}

/// What a reader must know before trusting the answer.
pub fn warnings(analysed: &Analysed<'_>) -> Vec<String> {
    match analysed {
        Analysed::Arms(analysis) => wording::warnings(analysis),
        Analysed::Boba(analysis) => boba::warnings(analysis),
        Analysed::Answers(scored) => scored.notes.clone(),
    }
}

impl Results {
    fn page(&self) -> Result<Page> {
        let page = match Analysed::of(self)? {
            Analysed::Arms(analysis) => sections::page(&analysis),
            Analysed::Boba(analysis) => boba::page(&analysis),
            Analysed::Answers(scored) => answers::page(&scored, None),
        };
        let folder = if self.with_text { Path::new("with-text").join(self.name()) } else { self.name().into() };
        Ok(Page {
            folder,
            note: self.manifest.study.note.clone(),
            scratch: self.manifest.study.scratch || self.with_text,
            ..page
        })
    }

    /// The report's files. The same results give the same bytes.
    pub fn report(&self, options: &ReportOptions) -> Result<Report> {
        self.page()?.render(options)
    }

    /// One of the report's tables, by the name of its files. The error for an unknown name lists the others.
    ///
    /// ```
    /// let paper = augstudy::Results::open("results/longpre2020")?;
    /// assert!(paper.table("gains")?.latex().contains("toprule"));
    /// # Ok::<(), augstudy::Error>(())
    /// ```
    pub fn table(&self, name: &str) -> Result<exhibit::Table> {
        self.page()?.table(name)
    }

    /// One of the report's figures, or one panel by the name of its files. The error for an unknown name lists the others.
    ///
    /// ```
    /// # let folder = tempfile::tempdir().unwrap();
    /// let paper = augstudy::Results::open("results/longpre2020")?;
    /// paper.figure("scores")?.save(folder.path().join("figure1.pdf"))?;
    /// # Ok::<(), augstudy::Error>(())
    /// ```
    pub fn figure(&self, name: &str) -> Result<exhibit::Figure> {
        self.page()?.figure(name)
    }
}
