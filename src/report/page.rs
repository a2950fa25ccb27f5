//! Everything that one report says, and the files that it becomes.

use std::collections::BTreeMap;
use std::mem::take;
use std::path::PathBuf;

use serde_json::json;

use super::block::{Block, Section};
use super::files::Report;
use super::templates::{Templates, fragment};
use super::{browser, chart, escape, exhibit, references};
use crate::options::ReportOptions;
use crate::results::extras::Work;
use crate::system::error::{Error, Result};
use crate::text::quoting::in_url;

/// How many wrong answers a notebook shows.
const SHOWN: usize = 5;

#[derive(Default)]
pub struct Page {
    pub(super) name: String,
    /// The question that the study asks. It follows the name in the title.
    pub(super) question: &'static str,
    /// Where the numbers come from.
    pub(super) provenance: String,
    /// The answer in a sentence or two. It is also the first block of the first section.
    pub(super) headline: String,
    /// What to do next.
    pub(super) advice: Option<String>,
    /// For the index of reports, if the headline claims more than survives Holm's correction or could do so.
    pub(super) after_holm: Option<String>,
    /// The note in the study file.
    pub(super) note: Option<String>,
    /// The paper or poster whose numbers these are.
    pub(super) work: Option<Work>,
    pub(super) sections: Vec<Section>,
    /// The paragraphs of `methods.tex`.
    pub(super) methods: Vec<String>,
    /// The keys and values of `numbers.tex`.
    pub(super) numbers: Vec<(String, String)>,
    /// Its own folder, within the folder of reports.
    pub(super) folder: PathBuf,
    /// Whether it keeps itself out of git and out of the index.
    pub(super) scratch: bool,
}

/// The sections that have something to show, and a last one that lists what is left out. Each table and panel gets
/// a file name of its own, and `unfinished` is added to every caption.
pub(super) fn sections(
    all: impl IntoIterator<Item = (&'static str, &'static str, Vec<Block>)>,
    unfinished: Option<String>,
) -> Vec<Section> {
    let (mut sections, mut missing, mut names) = (Vec::new(), Vec::new(), escape::FileNames::default());
    for (id, title, blocks) in all {
        let (absent, mut blocks): (Vec<Block>, Vec<Block>) =
            blocks.into_iter().partition(|block| matches!(block, Block::Missing(..)));
        missing.extend(absent);
        blocks.retain(|block| match block {
            Block::Table(table) => !table.is_empty(),
            Block::Figure(figure) => !figure.panels.is_empty(),
            Block::Errors(errors) => !errors.is_empty(),
            _ => true,
        });
        for block in &mut blocks {
            match block {
                Block::Table(table) => {
                    table.name = names.claim("table", &table.name);
                    table.caption.extend(unfinished.as_deref());
                }
                Block::Figure(figure) => {
                    for panel in &mut figure.panels {
                        panel.name = names.claim("figure", &format!("{} {}", figure.name, panel.name));
                    }
                    figure.caption.extend(unfinished.as_deref());
                }
                _ => {}
            }
        }
        sections.push(Section { id, title, blocks });
    }
    sections.push(Section { id: "left-out", title: "Left out", blocks: missing });
    sections.retain(|section| !section.blocks.is_empty());
    sections
}

impl Page {
    fn blocks(self) -> impl Iterator<Item = Block> {
        self.sections.into_iter().flat_map(|section| section.blocks)
    }

    /// The files of the tables, the figures and the error browser. Each block is left as the page's template needs it.
    fn exhibit_files(&mut self, templates: &Templates) -> Result<BTreeMap<String, Vec<u8>>> {
        let mut files = BTreeMap::new();
        for block in self.sections.iter_mut().flat_map(|section| &mut section.blocks) {
            match block {
                Block::Table(table) => {
                    table.tex = templates.render("table.tex", &table)?;
                    let forms =
                        [("tex", table.tex.clone().into()), ("md", table.markdown().into()), ("csv", table.csv()?)];
                    files.extend(forms.map(|(ending, bytes)| (format!("tables/{}.{ending}", table.name), bytes)));
                }
                Block::Figure(figure) => {
                    for panel in &mut figure.panels {
                        panel.draw()?;
                        files.insert(format!("figures/{}.svg", panel.name), panel.svg.clone().into());
                        files.insert(format!("figures/{}.pdf", panel.name), chart::pdf(&panel.svg)?);
                    }
                    files.insert(
                        format!("figures/{}.tex", figure.name),
                        templates.render("figure.tex", &figure)?.into(),
                    );
                    if figure.has_points {
                        files.insert(format!("figures/{}.csv", figure.name), chart::points(&figure.panels).csv()?);
                    }
                }
                // The page only links to the errors, so they are taken out of its blocks.
                Block::Errors(errors) => files.extend(browser::of_answers(&self.name, take(errors), templates)?),
                Block::Misclassified(errors) => files.extend(browser::of_classes(&self.name, take(errors), templates)?),
                _ => {}
            }
        }
        Ok(files)
    }

    pub fn render(mut self, options: &ReportOptions) -> Result<Report> {
        let templates = Templates::new(options.templates.as_deref())?;
        let mut files = self.exhibit_files(&templates)?;
        let Self { name, question, provenance, headline, advice, work, sections, methods, numbers, .. } = &self;
        let page = json!({
            "name": name, "question": question, "provenance": provenance, "advice": advice, "work": work,
            "sections": sections,
        });
        files.insert("references.bib".into(), references::bibliography(methods).into());
        let (methods, numbers) = (json!({"paragraphs": methods}), json!({"numbers": numbers}));
        for (file, context) in
            [("index.html", &page), ("report.tex", &page), ("methods.tex", &methods), ("numbers.tex", &numbers)]
        {
            files.insert(file.into(), templates.render(file, context)?.into());
        }
        if self.scratch {
            files.insert(".gitignore".into(), "*\n".into());
        }
        let entry = json!({
            "name": name, "link": in_url(name), "provenance": provenance, "note": self.note, "work": work,
            "headline": self.after_holm.as_ref().unwrap_or(headline),
        });
        Ok(Report::new(options.out.join(&self.folder), files, Some(entry).filter(|_| !self.scratch)))
    }

    pub fn table(self, name: &str) -> Result<exhibit::Table> {
        let mut tables: Vec<_> = self
            .blocks()
            .filter_map(|block| if let Block::Table(table) = block { Some(table) } else { None })
            .collect();
        let names: Vec<&String> = tables.iter().map(|table| &table.name).collect();
        let place =
            names.iter().position(|known| *known == name).ok_or_else(|| Error::unknown("table", name, &names))?;
        exhibit::Table::new(tables.swap_remove(place))
    }

    pub fn figure(self, name: &str) -> Result<exhibit::Figure> {
        let mut names = Vec::new();
        for mut figure in
            self.blocks().filter_map(|block| if let Block::Figure(figure) = block { Some(figure) } else { None })
        {
            names.extend([&figure.name].into_iter().chain(figure.panels.iter().map(|panel| &panel.name)).cloned());
            figure.panels.retain(|panel| figure.name == name || panel.name == name);
            if !figure.panels.is_empty() {
                return exhibit::Figure::new(figure);
            }
        }
        Err(Error::unknown("figure", name, &names))
    }

    /// HTML for a notebook: the first section, and the first few wrong answers.
    pub fn in_brief(mut self) -> String {
        let mut blocks = self.sections.remove(0).blocks;
        for block in self.blocks() {
            if let Block::Errors(errors) = block {
                blocks.push(Block::Errors(errors.into_iter().take(SHOWN).collect()));
            }
        }
        fragment(&blocks)
    }
}
