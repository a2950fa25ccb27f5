//! Files of models and datasets: from a folder, from the Hugging Face Hub through its standard cache, or by their hashes.

mod cache;
mod http;
pub mod pinned;

use std::path::{Path, PathBuf};

use crate::error::{Error, Result};
use cache::Cache;
use http::Client;

/// Where one model's files are.
pub struct Repository {
    name: String,
    place: Place,
}

enum Place {
    Folder(PathBuf),
    Hub(Cache),
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// Where this program keeps what it has downloaded and translated.
pub fn own_cache() -> PathBuf {
    variable("AUGSTUDY_CACHE").map_or_else(|| user_cache().join("augstudy"), PathBuf::from)
}

/// The folder under which programs keep their caches.
fn user_cache() -> PathBuf {
    variable("XDG_CACHE_HOME").map_or_else(|| std::env::home_dir().unwrap_or_default().join(".cache"), PathBuf::from)
}

fn hub_home() -> PathBuf {
    variable("HF_HOME").map_or_else(|| user_cache().join("huggingface"), PathBuf::from)
}

fn hub_cache() -> PathBuf {
    variable("HF_HUB_CACHE").map_or_else(|| hub_home().join("hub"), PathBuf::from)
}

fn endpoint() -> String {
    variable("HF_ENDPOINT").map_or("https://huggingface.co".into(), |endpoint| endpoint.trim_end_matches('/').into())
}

fn token() -> Option<String> {
    variable("HF_TOKEN").or_else(|| std::fs::read_to_string(hub_home().join("token")).ok())
}

/// The file at `datasets/OWNER/NAME/PATH`, where `NAME@REVISION` may pin a revision.
pub fn dataset_file(address: &str) -> Result<PathBuf> {
    let malformed = || {
        Error::input(format!("hf://{address} is not the address of a dataset's file"))
            .help("write hf://datasets/OWNER/NAME/PATH, or hf://datasets/OWNER/NAME@REVISION/PATH")
    };
    let ["datasets", owner, name, file] = address.splitn(4, '/').collect::<Vec<_>>()[..] else {
        return Err(malformed());
    };
    let (name, revision) = name.split_once('@').unwrap_or((name, "main"));
    let id = format!("{owner}/{name}");
    let is_plain = |part: &str| !["", ".", ".."].contains(&part) && !part.contains(['\\', '*']);
    if !is_hub_id(&id) || !is_hub_id(revision) || !file.split('/').all(is_plain) {
        return Err(malformed());
    }
    let place = Place::Hub(Cache::new(&hub_cache(), "datasets", &id, revision));
    Repository { name: format!("datasets/{id}"), place }.file(file)?.ok_or_else(|| {
        Error::input(format!("hf://{address} cannot be found")).help(if offline() {
            "HF_HUB_OFFLINE is set: unset it to download the file"
        } else {
            "check the address"
        })
    })
}

fn is_hub_id(id: &str) -> bool {
    let is_name = |part: &str| {
        part.starts_with(|c: char| c.is_ascii_alphanumeric())
            && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
    };
    id.split('/').count() <= 2 && id.split('/').all(is_name)
}

impl Repository {
    /// `id` is a folder if one of that name exists, and otherwise a hub id.
    pub fn open(id: &str) -> Result<Self> {
        let place = if Path::new(id).is_dir() {
            Place::Folder(id.into())
        } else if is_hub_id(id) {
            Place::Hub(Cache::new(&hub_cache(), "models", id, "main"))
        } else {
            return Err(Error::input(format!("the model {id} is neither a folder nor a hub id"))
                .help("give a folder that holds config.json, or an id such as google-bert/bert-base-uncased"));
        };
        Ok(Self { name: id.to_owned(), place })
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// The first of `files` that the model has. Anything already on disk is preferred to asking the hub.
    pub fn first_of<'a>(&self, files: &[&'a str]) -> Result<Option<(&'a str, PathBuf)>> {
        if let Some(found) = files.iter().find_map(|&file| Some((file, self.on_disk(file)?))) {
            return Ok(Some(found));
        }
        let Place::Hub(cache) = &self.place else { return Ok(None) };
        for &file in files.iter().filter(|file| !cache.known_missing(file)) {
            if let Some(path) = self.download(cache, file)? {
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
            Error::input(format!("the model {} has no {}", self.name, files.join(" or "))).help(if offline() {
                "HF_HUB_OFFLINE is set: unset it to download the model, or give a folder that holds it"
            } else {
                "check the model's name; a folder should be one that `save_pretrained` wrote"
            })
        })
    }

    fn on_disk(&self, file: &str) -> Option<PathBuf> {
        match &self.place {
            Place::Folder(folder) => Some(folder.join(file)).filter(|path| path.is_file()),
            Place::Hub(cache) => cache.find(file),
        }
    }

    fn download(&self, cache: &Cache, file: &str) -> Result<Option<PathBuf>> {
        if offline() {
            return Ok(None);
        }
        let (client, path) = (Client::new(&endpoint(), token()), file.split('/').map(crate::quoting::in_url));
        let url =
            format!("{}/{}/resolve/{}/{}", endpoint(), self.name, cache.revision(), path.collect::<Vec<_>>().join("/"));
        let within = |error: Error| error.at(format_args!("cannot download {file} of {}", self.name));
        let Some(remote) = client.describe(&url).map_err(within)? else {
            cache.mark_missing(file);
            return Ok(None);
        };
        cache.store(file, &remote, |partial| client.fetch(&url, &remote, partial, file).map_err(within)).map(Some)
    }
}

fn offline() -> bool {
    variable("HF_HUB_OFFLINE").is_some_and(|value| ["1", "on", "yes", "true"].contains(&value.to_lowercase().as_str()))
}
