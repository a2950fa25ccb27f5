//! A rendered report, and how it meets the folder that it belongs in.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Component, Path, PathBuf};

use serde_json::{Value, json};

use super::{ReportOptions, Templates};
use crate::disk;
use crate::error::{Error, Result};

/// Lists what was written, so that a later report removes only files of its own.
const LISTING: &str = ".files";

/// The files of a report, not yet on disk.
#[derive(Debug)]
pub struct Report {
    folder: PathBuf,
    files: BTreeMap<String, Vec<u8>>,
    /// Its line in the index of reports.
    entry: Option<Value>,
}

impl Report {
    pub(super) fn new(folder: PathBuf, mut files: BTreeMap<String, Vec<u8>>, entry: Option<Value>) -> Self {
        files.insert(LISTING.into(), files.keys().map(|name| format!("{name}\n")).collect::<String>().into());
        Self { folder, files, entry }
    }

    /// A page that leads to each of `reports`, other than those made without a study file. `None` if that leaves none.
    pub fn index(reports: &[Self], options: &ReportOptions) -> Result<Option<Self>> {
        let entries: Vec<&Value> = reports.iter().filter_map(|report| report.entry.as_ref()).collect();
        let page =
            Templates::new(options.templates.as_deref())?.render("reports.html", &json!({"reports": entries}))?;
        Ok((!entries.is_empty())
            .then(|| Self::new(options.out.clone(), BTreeMap::from([("index.html".into(), page.into())]), None)))
    }

    /// It is an error if two of `reports` are of studies with one name, since one would overwrite the other.
    pub fn check_apart(reports: &[Self]) -> Result<()> {
        match reports
            .iter()
            .enumerate()
            .find(|(index, report)| reports[..*index].iter().any(|other| other.folder == report.folder))
        {
            Some((_, report)) => {
                Err(Error::input(format!("two results folders would both be rendered to {}", report.folder.display()))
                    .help("render each to an --out of its own, or join shards with `augstudy merge`"))
            }
            None => Ok(()),
        }
    }

    /// Where its page is, or will be.
    pub fn page(&self) -> PathBuf {
        self.folder.join("index.html")
    }

    /// The files on disk that differ from this report's, are missing, or are left over from an earlier one.
    pub fn outdated(&self) -> Vec<PathBuf> {
        self.changed().map(|(path, _)| path).chain(self.left_over()).collect()
    }

    fn changed(&self) -> impl Iterator<Item = (PathBuf, &Vec<u8>)> {
        let all = self.files.iter().map(|(name, bytes)| (self.folder.join(name), bytes));
        all.filter(|(path, bytes)| !fs::read(path).is_ok_and(|found| found == **bytes))
    }

    fn left_over(&self) -> Vec<PathBuf> {
        let listed = fs::read_to_string(self.folder.join(LISTING)).unwrap_or_default();
        let is_inside = |name: &&str| Path::new(name).components().all(|part| matches!(part, Component::Normal(_)));
        let names = listed.lines().filter(is_inside).filter(|name| !self.files.contains_key(*name));
        names.map(|name| self.folder.join(name)).filter(|path| path.is_file()).collect()
    }

    /// Brings the folder up to date.
    pub fn write(&self) -> Result<()> {
        for path in self.left_over() {
            fs::remove_file(&path).map_err(|error| Error::writing(&path, error))?;
        }
        for (path, bytes) in self.changed() {
            path.parent().map_or(Ok(()), disk::create_folder)?;
            fs::write(&path, bytes).map_err(|error| Error::writing(&path, error))?;
        }
        Ok(())
    }
}
