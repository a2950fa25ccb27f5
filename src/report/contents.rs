//! Chooses what a report says, by the kind of results that it is of.

use std::path::Path;

use super::files::Report;
use super::page::Page;
use super::templates::fragment;
use super::{answers, boba, exhibit, sections, wording};
use crate::analysis::Analysed;
use crate::options::ReportOptions;
use crate::results::Results;
use crate::system::error::Result;

/// The scores and the verdicts: as text for a terminal, and as HTML for a notebook.
pub fn in_brief(analysed: &Analysed<'_>) -> (String, String) {
    match analysed {
        Analysed::Arms(analysis) => (sections::terminal(analysis), fragment(&sections::in_brief(analysis))),
        Analysed::Boba(analysis) => (boba::terminal(analysis), fragment(&boba::in_brief(analysis))),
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
