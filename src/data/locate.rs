//! Finds a dataset's files on this machine, and downloads those given by a name or by an `hf://` address.

use std::path::{Path, PathBuf};

use super::catalogue::{self, CATALOGUE, Download, Entry};
use crate::study::{DatasetSpec, HUB_SCHEME, Layout};
use crate::system::error::{Error, Result};

const TOPICS: (&str, &[u8]) = ("wordnet-topics.tsv", include_bytes!("../../assets/wordnet/topics.tsv.gz"));

pub struct Located {
    /// The main, validation and test files, and then each domain's.
    pub sets: Vec<Vec<PathBuf>>,
    /// For each of `sets`, the encoding that the catalogue states. The user's own files have none.
    pub encodings: Vec<Option<&'static str>>,
    /// The name and bytes of a file that is built into the program. It is read as one of the main files.
    pub built_in: Option<(&'static str, &'static [u8])>,
    pub layout: Layout,
    pub entry: Option<&'static Entry>,
    pub notes: Vec<String>,
}

pub fn locate(spec: &DatasetSpec) -> Result<Located> {
    let name = match &spec.paths[..] {
        [] => Some(spec.name.as_str()),
        [only] if !only.is_file() && !only.is_dir() => only.to_str().filter(|name| catalogue::find(name).is_some()),
        _ => None,
    };
    let main = if name.is_some() { &Vec::new() } else { &spec.paths };
    let sets = [main, &spec.validation, &spec.test].into_iter().chain(spec.domains.values());
    let sets: Vec<_> = sets.map(|paths| on_disk(paths)).collect::<Result<_>>()?;
    let encodings = vec![None; sets.len()];
    let mut located =
        Located { sets, encodings, built_in: None, layout: spec.layout.clone(), entry: None, notes: Vec::new() };
    match name.map(|name| (name, catalogue::find(name))) {
        None => {}
        Some(("wordnet-topics", _)) => located.built_in = Some(TOPICS),
        Some((_, Some(entry))) => located.fill(entry)?,
        Some((name, None)) => {
            let names: Vec<&str> = CATALOGUE.iter().map(|entry| entry.name).collect();
            return Err(Error::input(format!("the dataset {name} has no path, and is not in the catalogue"))
                .help(format!("add path = \"my.csv\", or name one of: {}", names.join(", "))));
        }
    }
    Ok(located)
}

impl Located {
    fn fill(&mut self, entry: &'static Entry) -> Result<()> {
        let folder = data_folder(&self.layout)?;
        let whole = entry.downloads.iter().all(|download| local(download, folder.as_deref()).is_some());
        let copy = entry.copy.as_ref().zip(folder.as_deref()).filter(|_| !whole).and_then(|(copy, folder)| {
            let sets = copy.sets.map(|files| files.iter().map(|file| folder.join(file)).collect::<Vec<_>>());
            sets.iter().flatten().all(|path| path.is_file()).then_some((sets, copy.note))
        });
        self.notes.push(format!("{} is from {}", entry.name, entry.terms));
        self.notes.extend(copy.as_ref().map(|(_, note)| format!("{}: {note}", entry.name)));
        let mut sets = copy.as_ref().map(|(sets, _)| sets.clone()).unwrap_or_default();
        for download in entry.downloads.iter().filter(|_| copy.is_none()) {
            sets[usize::from(download.is_validation)].extend(files(entry, download, folder.as_deref())?);
        }
        for (index, set) in sets.into_iter().enumerate() {
            if self.sets[index].is_empty() {
                (self.sets[index], self.encodings[index]) = (set, Some(entry.encoding));
            }
        }
        if let Some([text, text_b, label]) = entry.columns.map(|columns| columns.map(|column| Some(column.to_owned())))
        {
            self.layout = Layout { text, text_b, label, header: Some(false), ..self.layout.clone() };
        }
        self.entry = Some(entry);
        Ok(())
    }
}

/// The files that may hold the answers to a dataset's test questions.
pub fn answers(spec: &DatasetSpec) -> Result<Vec<PathBuf>> {
    match catalogue::find(&spec.name).and_then(|entry| Some((entry, entry.downloads.last()?))) {
        Some((entry, download)) if spec.answers.is_empty() => {
            files(entry, download, data_folder(&spec.layout)?.as_deref())
        }
        _ => on_disk(&spec.answers),
    }
}

fn data_folder(layout: &Layout) -> Result<Option<PathBuf>> {
    let named = || std::env::var_os("AUGSTUDY_DATA").filter(|path| !path.is_empty()).map(PathBuf::from);
    match layout.data_dir.clone().or_else(named) {
        Some(folder) if !folder.is_dir() => {
            Err(Error::input(format!("the data folder {} does not exist", folder.display()))
                .help("check --data-dir and AUGSTUDY_DATA"))
        }
        folder => Ok(folder),
    }
}

fn local(download: &Download, folder: Option<&Path>) -> Option<Vec<PathBuf>> {
    let place = |name: &str| Some(folder?.join(download.folder).join(name)).filter(|path| path.is_file());
    download.files().into_iter().map(place).collect()
}

fn files(entry: &Entry, download: &Download, folder: Option<&Path>) -> Result<Vec<PathBuf>> {
    local(download, folder).map_or_else(|| fetch(download), Ok).map_err(|error| {
        let places: Vec<String> = download.files().iter().map(|name| format!("{}/{name}", download.folder)).collect();
        let help = format!("try again, or put {} in a folder and name that with --data-dir", places.join(" and "));
        error.at(format_args!("cannot download {} of {}", download.file_name(), entry.name)).help(help)
    })
}

#[cfg(feature = "train")]
fn fetch(download: &Download) -> Result<Vec<PathBuf>> {
    let Download { url, published, members, folder, .. } = *download;
    crate::hub::pinned::fetch(url, published, members, folder)
}

fn on_disk(paths: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let place = |path: &PathBuf| match path.to_str().and_then(|path| path.strip_prefix(HUB_SCHEME)) {
        #[cfg(feature = "train")]
        Some(address) => crate::hub::dataset_file(address),
        #[cfg(not(feature = "train"))]
        Some(_) => Err(no_downloads()),
        None => Ok(path.clone()),
    };
    paths.iter().map(place).collect()
}

#[cfg(not(feature = "train"))]
fn fetch(_: &Download) -> Result<Vec<PathBuf>> {
    Err(no_downloads())
}

#[cfg(not(feature = "train"))]
fn no_downloads() -> Error {
    Error::input("this build cannot download").help("build with the feature `train`")
}
