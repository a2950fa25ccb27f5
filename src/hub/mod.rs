//! A model's files, from a folder or from the Hugging Face Hub through its standard cache.

mod cache;
mod http;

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

/// The folder under which programs keep their caches.
pub fn user_cache() -> PathBuf {
    variable("XDG_CACHE_HOME").map_or_else(|| std::env::home_dir().unwrap_or_default().join(".cache"), PathBuf::from)
}

fn hub_home() -> PathBuf {
    variable("HF_HOME").map_or_else(|| user_cache().join("huggingface"), PathBuf::from)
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
            let root = variable("HF_HUB_CACHE").map_or_else(|| hub_home().join("hub"), PathBuf::from);
            Place::Hub(Cache::new(&root, id))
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
        let endpoint = variable("HF_ENDPOINT").unwrap_or_else(|| "https://huggingface.co".into());
        let stored_token = || std::fs::read_to_string(hub_home().join("token")).ok();
        let client = Client::new(&endpoint, variable("HF_TOKEN").or_else(stored_token));
        // Later files come from the commit of the first, so that one model is never a mix of two.
        let revision = cache.commit().unwrap_or_else(|| "main".into());
        let url = format!("{}/{}/resolve/{revision}/{file}", endpoint.trim_end_matches('/'), self.name);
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
