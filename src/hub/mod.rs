//! Files of models and datasets: from a folder, from the Hugging Face Hub through its standard cache, or by their hashes.

mod address;
mod cache;
mod environment;
mod http;
pub mod pinned;
pub mod proxy;
pub mod retry;

use std::path::{Path, PathBuf};

use crate::system::disk;
use crate::system::error::{Error, Result};
use crate::system::hash;
use crate::text::quoting::in_url;
use address::{Address, MAIN};
use cache::Cache;
pub use environment::own_cache;
use environment::{endpoint, hub_cache, offline};
pub use http::tls;
use http::{Client, Description};

/// Where one model's files are.
pub struct Repository {
    name: String,
    place: Place,
}

enum Place {
    Folder(PathBuf),
    Hub(Cache),
}

/// The file at `datasets/OWNER/NAME/PATH`, where `NAME@REVISION` may pin a revision.
pub fn dataset_file(address: &str) -> Result<PathBuf> {
    let Address { id, revision, file } = Address::parse(address)?;
    let place = Place::Hub(Cache::new(&hub_cache(), "datasets", &id, &revision));
    let repository = Repository { name: format!("datasets/{id}"), place };
    let path = repository.file(file)?.ok_or_else(|| {
        Error::input(format!("hf://{address} cannot be found")).help(repository.absence_advice("check the address"))
    })?;
    repository.digest(&path).map(|_| path)
}

impl Repository {
    /// `id` is a folder if one of that name exists, and otherwise a hub id.
    pub fn open(id: &str) -> Result<Self> {
        Self::open_at(id, None)
    }

    /// Like [`Self::open`], at a branch, a tag or a commit of a model on the hub.
    pub fn open_at(id: &str, revision: Option<&str>) -> Result<Self> {
        let place = match revision {
            None if Path::new(id).is_dir() => Place::Folder(id.into()),
            Some(_) if Path::new(id).is_dir() => {
                return Err(Error::input(format!("the model {id} is a folder, which has no revisions"))
                    .help("leave `revision` out, or give the model's hub id"));
            }
            _ if !address::is_id(id) => {
                return Err(Error::input(format!("the model {id} is neither a folder nor a hub id"))
                    .help("give a folder that holds config.json, or an id such as google-bert/bert-base-uncased"));
            }
            Some(revision) if !address::is_plain_path(revision) => {
                return Err(Error::input(format!("{revision:?} cannot be a revision of the model {id}"))
                    .help("set `revision` to a branch, a tag or a commit"));
            }
            _ => Place::Hub(Cache::new(&hub_cache(), "models", id, revision.unwrap_or(MAIN))),
        };
        Ok(Self { name: id.to_owned(), place })
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    fn cache(&self) -> Option<&Cache> {
        if let Place::Hub(cache) = &self.place { Some(cache) } else { None }
    }

    /// The commit that the files come from. A folder has none, and a mirror may not name it.
    pub fn commit(&self) -> Option<String> {
        self.cache()?.commit().filter(|commit| address::is_commit(commit))
    }

    /// The first of `files` that the model has. Anything already on disk is preferred to asking the hub.
    pub fn first_of<'a>(&self, files: &[&'a str]) -> Result<Option<(&'a str, PathBuf)>> {
        if let Some(found) = files.iter().find_map(|&file| Some((file, self.on_disk(file)?))) {
            return Ok(Some(found));
        }
        let Some(cache) = self.cache().filter(|_| offline().is_none()) else { return Ok(None) };
        for &file in files.iter().filter(|file| !cache.known_missing(file)) {
            let within = |error: Error| error.at(format_args!("cannot download {file} of {}", self.name));
            if let Some(path) = self.download(cache, file).map_err(within)? {
                return Ok(Some((file, path)));
            }
        }
        Ok(None)
    }

    pub fn file(&self, file: &str) -> Result<Option<PathBuf>> {
        Ok(self.first_of(&[file])?.map(|(_, path)| path))
    }

    /// Like [`Self::first_of`], but the model must have one.
    pub fn require<'a>(&self, files: &[&'a str]) -> Result<(&'a str, PathBuf)> {
        self.first_of(files)?.ok_or_else(|| {
            Error::input(format!("the model {} has no {}", self.name, files.join(" or "))).help(
                self.absence_advice("check the model's name; a folder should be one that `save_pretrained` wrote"),
            )
        })
    }

    /// `usual` is the advice for a file that does not exist.
    fn absence_advice(&self, usual: &str) -> String {
        match (self.cache(), offline()) {
            (None, _) => usual.into(),
            (Some(_), Some(variable)) => format!("{variable} is set: unset it to download, or give a local copy"),
            (Some(cache), None) => cache.refresh_advice().map_or(usual.into(), |advice| format!("{usual}; {advice}")),
        }
    }

    /// `error` is about a file here that cannot be read. If the file was downloaded, its help becomes how to get
    /// it again. That keeps the commit, and the large files whose hashes are still right.
    pub fn damaged(&self, error: Error) -> Error {
        let Some(cache) = self.cache() else { return error };
        let online = offline().map_or(String::new(), |variable| format!(" without {variable}"));
        let snapshot = cache.snapshot();
        error.help(format!("delete {} and run the command again{online}, to download a new copy", snapshot.display()))
    }

    /// Reads one of this repository's JSON files.
    pub fn read_json<T: serde::de::DeserializeOwned>(&self, path: &Path) -> Result<T> {
        disk::read_json(path).map_err(|error| self.damaged(error))
    }

    /// The SHA-256 of one of this repository's files. It is an error if the hub published another.
    pub fn digest(&self, path: &Path) -> Result<String> {
        let digest = hash::file_digest(path).map_err(|error| Error::reading(path, &error))?;
        if self.cache().and_then(|_| cache::published_digest(path)).is_some_and(|published| published != digest) {
            return Err(self.damaged(Error::input(format!("{} has changed since it was downloaded", path.display()))));
        }
        Ok(digest)
    }

    fn on_disk(&self, file: &str) -> Option<PathBuf> {
        match &self.place {
            Place::Folder(folder) => Some(folder.join(file)).filter(|path| path.is_file()),
            Place::Hub(cache) => cache.find(file),
        }
    }

    fn download(&self, cache: &Cache, file: &str) -> Result<Option<PathBuf>> {
        let (client, revision) = (Client::from_environment(), cache.revision());
        let path = file.split('/').map(in_url).collect::<Vec<_>>().join("/");
        match client.describe(&format!("{}/{}/resolve/{}/{path}", endpoint(), self.name, in_url(&revision)))? {
            Description::File(remote) => {
                cache.store(file, &remote, |partial| client.fetch(&remote, partial, file)).map(Some)
            }
            Description::Absent { commit } => {
                cache.mark_missing(&commit, file);
                Ok(None)
            }
            Description::NotServed => Ok(None),
            Description::NoSuchRevision => Err(Error::input(format!("it has no revision {revision}"))
                .help(cache.refresh_advice().unwrap_or_else(|| "give one of its branches, tags or commits".into()))),
        }
    }
}
