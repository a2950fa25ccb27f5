//! A results folder from trials that were run elsewhere.

mod audit;
mod columns;
mod logs;
mod naming;
mod objectives;
mod predictions;
mod rows;
mod scale;
mod settings;

use std::path::{Path, PathBuf};

use crate::data::formats::{self, Grid};
use crate::disk;
use crate::error::Result;
use crate::order::distinct;
use crate::results::{Folder, Manifest, Origin, Results};
use crate::stats::objective::Direction;
use crate::study::{Design, Protocol};
use rows::{Read, Rows};

/// How to read tables of trials, and where to put them.
#[derive(Debug, Clone, clap::Args)]
#[group(id = "importing")]
#[non_exhaustive]
pub struct Import {
    /// The study's name
    #[arg(long)]
    pub name: String,
    /// The folder that holds a folder for each study
    #[arg(long, value_name = "DIR", default_value = "results")]
    pub results: PathBuf,
    /// Read a field from this column. The fields are model, dataset, size, augmentation, repeat, config, seed,
    /// validation, test, status, metric, seconds, learning_rate, dropout, epochs and dose. A config may be several
    /// columns, as in config=lr,hidden_size
    #[arg(long, value_name = "FIELD=COLUMN")]
    pub map: Vec<String>,
    /// Give a field this value in every row
    #[arg(long, value_name = "FIELD=VALUE")]
    pub set: Vec<String>,
    /// The arm that has no augmentation, if it is not called "none"
    #[arg(long, value_name = "ARM")]
    pub baseline: Option<String>,
    /// Whether a lower or a higher score is better, where the metric's name does not say [default: max]
    #[arg(long)]
    pub direction: Option<Direction>,
    /// What a score is multiplied by [default: 100 if higher is better and every score is within ±1, else 1]
    #[arg(long, value_name = "FACTOR")]
    pub scale: Option<f64>,
    /// How many of the chosen config's seeds to keep
    #[arg(long, default_value_t = Protocol::default().keep)]
    pub keep: u32,
    /// The smallest difference worth having, in points. Where lower is better it is in the metric's own units, and the
    /// default stands for 1% of the score without augmentation.
    #[arg(skip = Protocol::default().margin)]
    pub margin: f64,
    /// The smallest difference worth having: in points, or where lower is better in the metric's own units [default: 1
    /// point, or 1% of the score without augmentation]
    // This is apart from `margin`, so that `--margin 1` can be told from the default.
    #[arg(long = "margin", value_name = "MARGIN")]
    margin_flag: Option<f64>,
    /// Test predictions: a row for each trial and example, with the trial's fields, example, gold and prediction
    #[arg(long, value_name = "FILE")]
    pub predictions: Option<PathBuf>,
    /// Replace an earlier import of the same name
    #[arg(long)]
    pub replace: bool,
}

fn read_table(path: &Path) -> Result<Grid> {
    let name = path.display().to_string();
    formats::read_table(disk::read(path)?, &name, &columns::HEADER_WORDS).map_err(|error| error.at(&name))
}

impl Import {
    /// An import under `name`, with every default.
    pub fn new(name: &str) -> Self {
        let Protocol { keep, margin, .. } = Protocol::default();
        let (name, results) = (name.to_owned(), "results".into());
        Self {
            name,
            results,
            map: Vec::new(),
            set: Vec::new(),
            baseline: None,
            direction: None,
            scale: None,
            keep,
            margin,
            margin_flag: None,
            predictions: None,
            replace: false,
        }
    }

    /// Reads `paths`, and writes the results folder.
    pub fn of_files(&self, paths: &[PathBuf]) -> Result<Results> {
        let default = Protocol::default();
        let margin = Some(self.margin).filter(|&margin| margin != default.margin).or(self.margin_flag);
        let protocol = Protocol {
            keep: self.keep,
            final_seeds: self.keep.max(3),
            margin: margin.unwrap_or(default.margin),
            ..default
        };
        protocol.check()?;
        let grids: Vec<Grid> = paths.iter().map(|path| read_table(path)).collect::<Result<_>>()?;
        let mut rows = Rows::new(self, &grids)?;
        for (path, grid) in paths.iter().zip(grids) {
            rows.add(path, &grid).map_err(|error| error.at(path.display()))?;
        }
        let Read { mut trials, naming, mut objectives, mut notes } = rows.finish()?;
        let mut cells: Vec<_> =
            crate::order::grouped(&trials, |trial| &trial.key.cell).into_iter().map(|(cell, _)| cell.clone()).collect();
        let (models, datasets) = (
            distinct(cells.iter().map(|cell| cell.model.clone())),
            distinct(cells.iter().map(|cell| cell.dataset.clone())),
        );
        let place = |names: &[String], name: &String| names.iter().position(|known| known == name);
        cells.sort_by_cached_key(|cell| {
            (
                place(&models, &cell.model),
                place(&datasets, &cell.dataset),
                cell.size,
                cell.augmentation != crate::study::BASELINE,
            )
        });
        trials.sort_by(|a, b| a.key.cmp(&b.key));
        if margin.is_none() {
            objectives::set_margins(&mut objectives, &trials, self.keep as usize);
        }
        notes.extend(audit::notes(&trials, self.keep as usize, &objectives));
        let facts = match &self.predictions {
            Some(path) => predictions::attach(&read_table(path)?, &naming, &objectives, &mut trials, &mut notes)
                .map_err(|error| error.at(path.display()))?,
            None => Default::default(),
        };

        let manifest =
            Manifest { notes, objectives, ..Manifest::new(Origin::Imported, Design::new(&self.name, protocol, cells)) };
        Folder::create(&self.results, manifest, trials, facts, self.replace)
    }
}
