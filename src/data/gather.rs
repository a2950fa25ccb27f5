//! Collects the examples of files and folders into one dataset, counting every row that it leaves out.

use std::ops::Range;
use std::path::{Path, PathBuf};

use super::carried::Carried;
use super::columns::{Columns, known_names};
use super::dataset::{Dataset, Labels};
use super::example::{Example, Label};
use super::formats::{self, Grid, Hints};
use super::labels::Spellings;
use super::lineage::LineageColumns;
use super::questions::QuestionColumns;
use crate::study::{Layout, TaskKind};
use crate::system::disk;
use crate::system::error::{Error, Result};
use crate::text::encoding;

pub struct Gatherer {
    layout: Layout,
    labels: Labels,
    /// Until `finish`, an example's class is the number of its spelling.
    dataset: Dataset,
    spellings: Spellings,
    names: Vec<String>,
    /// The examples of each of the main files.
    main_files: Vec<Range<usize>>,
}

impl Gatherer {
    pub fn new(layout: &Layout, labels: Labels) -> Self {
        let (layout, dataset) = (layout.clone(), Dataset::empty());
        Self { layout, labels, dataset, spellings: Spellings::default(), names: Vec::new(), main_files: Vec::new() }
    }

    pub fn add_set(&mut self, paths: &[PathBuf], encoding: Option<&str>) -> Result<()> {
        let given = self.layout.encoding.clone();
        self.layout.encoding = given.clone().or(encoding.map(Into::into));
        self.add_files(paths)?;
        self.layout.encoding = given;
        self.dataset.ends.push(self.dataset.examples.len());
        Ok(())
    }

    fn add_files(&mut self, paths: &[PathBuf]) -> Result<()> {
        let classes = class_names(paths);
        for (path, class) in paths.iter().zip(classes) {
            let name = path.display().to_string();
            if !path.is_dir() {
                let bytes = self.open(path)?;
                self.add_file(&name, bytes, Some(class).filter(|_| paths.len() > 1))?;
                continue;
            }
            let (folders, files): (Vec<PathBuf>, Vec<PathBuf>) =
                entries(path)?.into_iter().partition(|entry| entry.is_dir());
            self.names.push(name.clone());
            match (folders.is_empty(), paths.len()) {
                (true, 1) => self.add_files(&files)?,
                (true, _) => self.add_class_folder(path)?,
                (false, _) => {
                    files
                        .iter()
                        .for_each(|file| self.skip("outside any class's folder", 1, || file.display().to_string()));
                    folders.iter().try_for_each(|folder| self.add_class_folder(folder))?;
                }
            }
        }
        Ok(())
    }

    pub fn add_bytes(&mut self, name: &str, bytes: Vec<u8>) -> Result<()> {
        self.add_file(name, bytes, None)
    }

    fn open(&mut self, path: &Path) -> Result<Vec<u8>> {
        self.dataset.opened.push(path.into());
        disk::read(path)
    }

    fn lineage(&self, name: &str, grid: &Grid) -> Option<LineageColumns> {
        LineageColumns::find(grid, self.dataset.ends.len(), name).filter(|_| self.labels == Labels::Required)
    }

    /// Records that the examples from `first` on came from one file, or from one class's folder.
    fn end_file(&mut self, first: usize) {
        if self.dataset.ends.is_empty() {
            self.main_files.push(first..self.dataset.examples.len());
        }
    }

    /// `class` is the label of a file that has only texts.
    fn add_file(&mut self, name: &str, bytes: Vec<u8>, class: Option<String>) -> Result<()> {
        let bare_texts = class.is_some() || self.labels != Labels::Required;
        let hints = Hints { name, layout: &self.layout, column_names: &known_names(), bare_texts };
        self.names.push(name.to_owned());
        formats::read(bytes, hints).and_then(|grid| self.add_grid(name, grid, class)).map_err(|error| error.at(name))
    }

    fn add_grid(&mut self, name: &str, mut grid: Grid, class: Option<String>) -> Result<()> {
        if grid.rows() == 0 {
            return Err(Error::input("the file has no rows").help("give a file with a row for each example"));
        }
        // Someone who numbers the columns of a file without a header may mean its rows to differ in length.
        if !grid.header.is_empty() || self.layout.text.is_none() || self.layout.label.is_none() {
            grid.check_widths()?;
        }
        self.dataset.notes.extend(grid.notes.iter().map(|note| format!("{name}: {note}")));
        grid.titles.iter().for_each(|place| self.skip("above the data", 1, || format!("{name}, {place}")));
        let questions = QuestionColumns::find(&grid, &self.layout)?;
        if self.dataset.examples.first().is_some_and(|first| first.gold.is_some() != questions.is_some()) {
            return Err(
                Error::input("some files hold questions, and some labelled texts").help("give files of one kind")
            );
        }
        if let Some(columns) = questions {
            return self.add_questions(name, &grid, &columns);
        }
        let named_class = class.is_some() && self.labels == Labels::Required && grid.width() == 1;
        let columns = Columns::find(&grid, &self.layout, if named_class { Labels::Optional } else { self.labels })?;
        let class = class.filter(|_| columns.label.is_none() && self.labels != Labels::Ignored);
        if columns.label.is_none() && class.is_none() && self.labels == Labels::Required {
            return Err(Error::input("there is no label column").help("give a file for each class, all in one command"));
        }
        if self.dataset.examples.first().is_some_and(|first| first.text_b.is_some() != columns.text_b.is_some()) {
            return Err(Error::input("some files hold pairs, and some single texts").help("give files of one kind"));
        }
        let labelled = class.as_ref().map_or(String::new(), |class| format!(", all labelled {class:?}"));
        self.dataset.readings.push(format!("{name}: {}{labelled}", columns.describe(&grid)));

        self.dataset.examples.reserve_exact(grid.rows());
        let first = self.dataset.examples.len();
        let carried = (self.labels == Labels::Ignored).then(|| Carried::columns(&grid, columns));
        // A part at a time, so that a large file is never held twice.
        let part = grid.rows().div_ceil(4);
        while grid.rows() > 0 {
            let rows = part.min(grid.rows());
            self.add_rows(name, (&grid, rows), (columns, carried.as_deref()), class.as_deref());
            grid.forget_first(rows);
        }
        self.end_file(first);
        Ok(())
    }

    fn add_questions(&mut self, name: &str, grid: &Grid, columns: &QuestionColumns) -> Result<()> {
        self.dataset.readings.push(format!("{name}: {}, questions on contexts", grid.format));
        let lineage = self.lineage(name, grid);
        for (row, question) in columns.read(grid, self.labels)?.into_iter().enumerate() {
            match question {
                Ok((example, repaired)) => {
                    self.dataset.repaired += repaired;
                    let group =
                        columns.group.map(|column| grid.cell(row, column).trim()).filter(|group| !group.is_empty());
                    self.dataset.groups.push(
                        group.map_or_else(|| crate::system::hash::digest([example.context().trim()]), Into::into),
                    );
                    self.dataset
                        .derived
                        .extend(lineage.as_ref().and_then(|lineage| lineage.read(grid, row, &example, &example.text)));
                    self.dataset.examples.push(example);
                }
                Err(reason) => self.skip(reason, 1, || format!("{name}, {}", columns.place(grid, row))),
            }
        }
        self.dataset.task = TaskKind::Qa;
        Ok(())
    }

    fn add_rows(
        &mut self,
        name: &str,
        (grid, rows): (&Grid, usize),
        (columns, carried): (Columns, Option<&[(usize, String)]>),
        class: Option<&str>,
    ) {
        let lineage = self.lineage(name, grid);
        for row in 0..rows {
            let place = || format!("{name}, {}", grid.place(row));
            let cell = |column: usize| grid.cell(row, column);
            let label = columns.label.map(cell).or(class);
            if grid.header.len() > 1 && grid.row(row).map(str::trim).eq(grid.header.iter().map(String::as_str)) {
                self.skip("repeating the header", 1, place);
                self.dataset.carried.skip();
            } else if [Some(columns.text), columns.text_b]
                .into_iter()
                .flatten()
                .any(|column| cell(column).trim().is_empty())
            {
                self.skip("with no text", 1, place);
                self.dataset.carried.skip();
            } else if label.is_some_and(|label| label.trim().is_empty()) {
                self.skip("with no label", 1, place);
            } else {
                let spelling = label.unwrap_or_default();
                let label = label.map_or(Label::Unknown, |label| Label::Class(self.spellings.add(label, place)));
                let (text, text_b) =
                    (cell(columns.text).to_owned(), columns.text_b.map(|column| cell(column).to_owned()));
                let example = Example::new(text, text_b, label);
                self.dataset
                    .derived
                    .extend(lineage.as_ref().and_then(|lineage| lineage.read(grid, row, &example, spelling)));
                if let Some(carried) = carried {
                    self.dataset.carried.push(carried.iter().map(|(column, name)| (name.as_str(), cell(*column))));
                }
                if let Some(column) = columns.group {
                    // The texts of a class's folder that came before have no group.
                    self.dataset.groups.resize(self.dataset.examples.len(), String::new());
                    self.dataset.groups.push(cell(column).trim().to_owned());
                }
                self.dataset.examples.push(example);
            }
        }
    }

    /// Each file in `folder` is one text, and the folder's name is its label.
    fn add_class_folder(&mut self, folder: &Path) -> Result<()> {
        let class = folder.file_name().unwrap_or_default().to_string_lossy();
        self.dataset.readings.push(format!("{}: a text in each file, all labelled {class:?}", folder.display()));
        let first = self.dataset.examples.len();
        for file in entries(folder)? {
            let place = || file.display().to_string();
            let (text, note) = encoding::decode(self.open(&file)?, self.layout.encoding.as_deref())
                .map_err(|error| error.at(place()))?;
            let note = note.map(|note| format!("{}: some files are {note}", folder.display()));
            if let Some(note) = note.filter(|note| !self.dataset.notes.contains(note)) {
                self.dataset.notes.push(note);
            }
            if text.trim().is_empty() {
                self.skip("with no text", 1, place);
                self.dataset.carried.skip();
            } else if self.labels == Labels::Ignored {
                self.dataset.carried.push([("file", place().as_str())].into_iter());
                self.dataset.examples.push(Example::new(text, None, Label::Unknown));
            } else {
                let label = Label::Class(self.spellings.add(&class, place));
                self.dataset.examples.push(Example::new(text, None, label));
            }
        }
        self.end_file(first);
        Ok(())
    }

    fn skip(&mut self, reason: &'static str, count: usize, place: impl FnOnce() -> String) {
        self.dataset.skipped.add(reason, count, place);
    }

    pub fn finish(self) -> Result<Dataset> {
        let Self { mut dataset, mut spellings, layout, labels, names, main_files } = self;
        if labels == Labels::Required {
            spellings.settle_minus_one(main_files.into_iter().map(|file| &dataset.examples[file]));
        }
        let pairs = dataset.examples.first().is_some_and(|example| example.text_b.is_some());
        let meanings = spellings.interpret(&layout, pairs)?;
        for (spelling, _) in spellings.all().iter().zip(&meanings.labels).filter(|(_, label)| label.is_none()) {
            dataset.skipped.add("with no gold label", spelling.count, || spelling.place.clone());
        }
        for example in &mut dataset.examples {
            if let Label::Class(spelling) = example.label {
                example.label = meanings.labels[spelling as usize].unwrap_or(Label::Unknown);
            }
        }
        let kept: Vec<bool> = dataset
            .examples
            .iter()
            .map(|example| example.label != Label::Unknown || spellings.all().is_empty())
            .collect();
        dataset.ends.iter_mut().for_each(|end| *end = kept[..*end].iter().filter(|&&kept| kept).count());
        retain(&mut dataset.examples, &kept);
        retain(&mut dataset.groups, &kept);
        if dataset.task != TaskKind::Qa {
            (dataset.task, dataset.classes) = (meanings.task, meanings.classes);
        }
        dataset.notes.extend(meanings.notes);
        if dataset.examples.is_empty() && labels != Labels::Optional {
            return Err(Error::input(format!(
                "{} holds no usable example",
                names.first().map_or("the dataset", String::as_str)
            ))
            .found(Some(dataset.warnings().join("; ")).filter(|found| !found.is_empty()).unwrap_or("nothing".into()))
            .help("each row needs a text and a label; --text and --label name their columns"));
        }
        Ok(dataset)
    }
}

fn retain<T>(items: &mut Vec<T>, kept: &[bool]) {
    let mut kept = kept.iter();
    items.retain(|_| kept.next() == Some(&true));
}

/// A folder's entries in order, without the hidden ones.
fn entries(folder: &Path) -> Result<Vec<PathBuf>> {
    let listed = std::fs::read_dir(folder).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut paths: Vec<PathBuf> = listed.map_err(|error| Error::reading(folder, &error))?;
    paths.retain(|path| !path.file_name().unwrap_or_default().to_string_lossy().starts_with('.'));
    paths.sort();
    Ok(paths)
}

/// The part of each path that the others lack: `pos` and `neg` for `rt-polarity.pos` and `rt-polarity.neg`.
fn class_names(paths: &[PathBuf]) -> Vec<String> {
    let names: Vec<String> = paths.iter().map(|path| path.to_string_lossy().into_owned()).collect();
    let mut parts: Vec<&str> = names.iter().map(String::as_str).collect();
    let is_break = |c: char| "./\\_-".contains(c);
    while let Some(head) = parts.first().and_then(|first| Some(&first[..=first.find(is_break)?])) {
        if !parts.iter().all(|part| part.starts_with(head)) {
            break;
        }
        parts.iter_mut().for_each(|part| *part = &part[head.len()..]);
    }
    while let Some(tail) = parts.first().and_then(|first| Some(&first[first.rfind(is_break)?..])) {
        if !parts.iter().all(|part| part.ends_with(tail)) {
            break;
        }
        parts.iter_mut().for_each(|part| *part = &part[..part.len() - tail.len()]);
    }
    parts.into_iter().map(str::to_owned).collect()
}
