//! Everything that one report says, and the files that it becomes.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde_json::json;

use super::block::{Block, Section};
use super::files::Report;
use super::templates::{Templates, fragment};
use super::{chart, escape, exhibit};
use crate::options::ReportOptions;
use crate::system::error::{Error, Result};

/// How many wrong answers a notebook shows.
const SHOWN: usize = 5;

#[derive(Default)]
pub struct Page {
    pub(super) name: String,
    /// Follows the name in the title.
    pub(super) question: &'static str,
    pub(super) provenance: String,
    pub(super) headline: String,
    /// Follows the headline in the index of reports.
    pub(super) note: Option<String>,
    pub(super) sections: Vec<Section>,
    pub(super) methods: Vec<String>,
    pub(super) numbers: Vec<(String, String)>,
    /// Under the folder of reports.
    pub(super) folder: PathBuf,
    /// It keeps itself out of git and out of the index.
    pub(super) scratch: bool,
}

/// The sections that have something to show, and then one of what is left out. `unfinished` ends every caption.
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

    pub fn render(mut self, options: &ReportOptions) -> Result<Report> {
        let (templates, mut files) =
            (Templates::new(options.templates.as_deref())?, BTreeMap::<String, Vec<u8>>::new());
        let mut add = |name: String, bytes: Vec<u8>| files.insert(name, bytes);
        for block in self.sections.iter_mut().flat_map(|section| &mut section.blocks) {
            match block {
                Block::Table(table) => {
                    table.tex = templates.render("table.tex", &table)?;
                    add(format!("tables/{}.tex", table.name), table.tex.clone().into());
                    add(format!("tables/{}.md", table.name), table.markdown().into());
                    add(format!("tables/{}.csv", table.name), table.csv()?);
                }
                Block::Figure(figure) => {
                    for panel in &mut figure.panels {
                        panel.draw()?;
                        add(format!("figures/{}.svg", panel.name), panel.svg.clone().into());
                        add(format!("figures/{}.pdf", panel.name), chart::pdf(&panel.svg)?);
                    }
                }
                Block::Errors(errors) => {
                    add(
                        "errors.html".into(),
                        templates.render("errors.html", &json!({"name": self.name, "errors": errors}))?.into(),
                    );
                    errors.clear();
                }
                _ => {}
            }
        }
        let Self { name, question, provenance, headline, note, sections, methods, numbers, folder, scratch } = self;
        let page = json!({"name": name, "question": question, "provenance": provenance, "sections": sections});
        let (methods, numbers) = (json!({"paragraphs": methods}), json!({"numbers": numbers}));
        for (file, context) in
            [("index.html", &page), ("report.tex", &page), ("methods.tex", &methods), ("numbers.tex", &numbers)]
        {
            add(file.into(), templates.render(file, context)?.into());
        }
        if scratch {
            add(".gitignore".into(), "*\n".into());
        }
        let entry = json!({"name": name, "link": crate::text::quoting::in_url(&name), "provenance": provenance, "headline": headline, "note": note});
        Ok(Report::new(options.out.join(folder), files, Some(entry).filter(|_| !scratch)))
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

    /// Its first section, and the first of any wrong answers.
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
