//! A results folder from trials that were run elsewhere.

mod audit;
mod columns;
mod compare;
mod logs;
mod naming;
mod objectives;
mod pooling;
mod predictions;
mod row;
mod rows;
mod scale;
mod settings;

use std::path::{Path, PathBuf};

use crate::analysis::select_imported;
use crate::data::formats::{self, Grid};
use crate::options::Import;
use crate::results::{Folder, Manifest, Origin, Results};
use crate::stats::objective::Objective;
use crate::stats::order::distinct;
use crate::study::{Design, Kind, Protocol};
use crate::system::disk;
use crate::system::error::Result;
use rows::{Read, Rows};

fn read_table(path: &Path) -> Result<Grid> {
    let name = path.display().to_string();
    formats::read_table(disk::read(path)?, &name, &columns::HEADER_WORDS).map_err(|error| error.at(&name))
}

impl Import {
    /// An import under `name`, with every default.
    pub fn new(name: &str) -> Self {
        let (name, results) = (name.to_owned(), "results".into());
        Self {
            name,
            results,
            map: Vec::new(),
            set: Vec::new(),
            baseline: None,
            compare: Vec::new(),
            direction: None,
            scale: None,
            keep: Protocol::default().keep,
            margin: None,
            predictions: None,
            replace: false,
        }
    }

    /// Reads `paths`, and writes the results folder.
    pub fn of_files(&self, paths: &[PathBuf]) -> Result<Results> {
        let (default, margin) = (Protocol::default(), self.margin);
        let mut protocol = Protocol {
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
        let mut cells: Vec<_> = crate::stats::order::grouped(&trials, |trial| &trial.key.cell)
            .into_iter()
            .map(|(cell, _)| cell.clone())
            .collect();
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
        let selections = select_imported(&trials, self.keep, |name| objectives.get(name).unwrap_or(Objective::POINTS));
        if margin.is_none() {
            objectives::set_margins(&mut objectives, &selections);
        }
        notes.extend(audit::of_trials(&trials));
        if naming.is_rounds == Some(true) {
            protocol.kind = Kind::Rounds;
            notes.extend(audit::of_rounds(&trials));
        } else {
            notes.extend(audit::of_searches(&trials, &selections, self.keep as usize, &objectives));
        }
        let facts = match &self.predictions {
            Some(path) => predictions::attach(&read_table(path)?, &naming, &objectives, &mut trials, &mut notes)
                .map_err(|error| error.at(path.display()))?,
            None => Default::default(),
        };

        let compare = compare::pairs(&self.compare, &naming, &cells)?;
        let design = Design { compare, ..Design::new(&self.name, protocol, cells) };
        let manifest = Manifest { notes, objectives, ..Manifest::new(Origin::Imported, design) };
        Folder::create(&self.results, manifest, trials, facts, self.replace)
    }
}
