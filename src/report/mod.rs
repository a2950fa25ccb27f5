//! Analyses as tables, figures and pages. Computes no statistic, and reads nothing but the results.

mod chart;
mod escape;
mod files;
mod number;
mod numbers;
mod sections;
mod table;
mod templates;
mod wording;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde_json::json;

use crate::analysis::{Analysis, Summary};
use crate::error::{Error, Result};
use crate::results::Results;
use chart::Chart;
pub use files::Report;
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

/// Where reports go, and what they are made with.
#[derive(Debug, Clone, clap::Args)]
#[non_exhaustive]
pub struct ReportOptions {
    /// The folder that holds a report for each study
    #[arg(long, value_name = "DIR", default_value = "reports")]
    pub out: PathBuf,
    /// A folder of templates to use in place of the built-in ones of the same names
    #[arg(long, value_name = "DIR")]
    pub templates: Option<PathBuf>,
}

impl Default for ReportOptions {
    fn default() -> Self {
        Self { out: "reports".into(), templates: None }
    }
}

impl ReportOptions {
    /// Finds a fault in the templates before any work is done.
    pub fn check(&self) -> Result<()> {
        Templates::new(self.templates.as_deref()).map(drop)
    }
}

impl Results {
    /// The cells and the verdicts.
    pub fn summary(&self) -> Result<Summary> {
        let analysis = Analysis::of(self)?;
        Ok(Summary::new(&analysis, wording::terminal(&analysis, &sections::cell_tables(&analysis))))
    }

    /// The report's files. The same results give the same bytes.
    pub fn report(&self, options: &ReportOptions) -> Result<Report> {
        let (analysis, templates) = (Analysis::of(self)?, Templates::new(options.templates.as_deref())?);
        let mut sections = sections::all(&analysis);
        let mut files: BTreeMap<String, Vec<u8>> = BTreeMap::new();
        let mut add = |name: String, bytes: Vec<u8>| files.insert(name, bytes);
        let mut names = escape::FileNames::default();
        for block in sections.iter_mut().flat_map(|section| &mut section.blocks) {
            match block {
                Block::Table(table) => {
                    table.name = names.claim("table", &table.name);
                    table.tex = templates.render("table.tex", &table)?;
                    add(format!("tables/{}.tex", table.name), table.tex.clone().into());
                    add(format!("tables/{}.md", table.name), table.markdown().into());
                    add(format!("tables/{}.csv", table.name), table.csv()?);
                }
                Block::Figure(figure) => {
                    for panel in &mut figure.panels {
                        panel.name = names.claim("figure", &format!("{} {}", figure.name, panel.name));
                        panel.svg = panel.draw()?;
                        add(format!("figures/{}.svg", panel.name), panel.svg.clone().into());
                        add(format!("figures/{}.pdf", panel.name), chart::pdf(&panel.svg)?);
                    }
                }
                _ => {}
            }
        }
        let page = json!({"name": self.name(), "provenance": wording::provenance(&analysis), "sections": sections});
        add("index.html".into(), templates.render("index.html", &page)?.into());
        add("report.tex".into(), templates.render("report.tex", &page)?.into());
        add(
            "methods.tex".into(),
            templates.render("methods.tex", &json!({"paragraphs": wording::methods(&analysis)}))?.into(),
        );
        add(
            "numbers.tex".into(),
            templates.render("numbers.tex", &json!({"numbers": numbers::all(&analysis)}))?.into(),
        );
        if self.manifest.study.scratch {
            add(".gitignore".into(), "*\n".into());
        }
        let entry = json!({"name": self.name(), "link": escape::url(self.name()), "provenance": page["provenance"], "headline": wording::headline(&analysis)});
        Ok(Report::new(options.out.join(self.name()), files, Some(entry).filter(|_| !self.manifest.study.scratch)))
    }

    /// The results folders directly under `root`, in order.
    pub fn folders(root: &Path) -> Result<Vec<PathBuf>> {
        let entries = std::fs::read_dir(root).into_iter().flatten().flatten().map(|entry| entry.path());
        let mut folders: Vec<PathBuf> = entries.filter(|folder| folder.join("manifest.json").is_file()).collect();
        folders.sort();
        if folders.is_empty() {
            return Err(Error::input(format!("there are no results in {}", root.display()))
                .help("run a study first with `augstudy run`, or name the results' folder with --results"));
        }
        Ok(folders)
    }
}
