//! Work that is slow or paid for, kept on disk: a file for each model and its settings, and a line of JSON for each item.

use std::collections::HashMap;
use std::fs::{File, OpenOptions};
use std::io::Write;
use std::path::PathBuf;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::system::disk;
use crate::system::error::{Error, Result};

/// An item of a cache.
pub trait Cached: Serialize + DeserializeOwned {
    /// The folder, within the program's cache, that holds this kind of item.
    const FOLDER: &'static str;

    /// What the item is looked up by.
    fn key(&self) -> &str;
}

pub struct Cache<T> {
    path: PathBuf,
    file: File,
    known: HashMap<String, T>,
}

impl<T: Cached> Cache<T> {
    /// `digest` identifies the model and the settings that make the items.
    pub fn open(digest: &str) -> Result<Self> {
        let folder = crate::hub::own_cache().join(T::FOLDER);
        disk::create_folder(&folder)?;
        let path = folder.join(format!("{digest}.jsonl"));
        let file =
            OpenOptions::new().create(true).append(true).open(&path).map_err(|error| Error::writing(&path, error))?;
        let bytes = disk::read(&path)?;
        // A line that a crash cut short is skipped, so its item is made again. The lines are read backwards, so that
        // the first one counts where two processes wrote the same item.
        let items = bytes.rsplit(|&byte| byte == b'\n').filter_map(|line| serde_json::from_slice::<T>(line).ok());
        Ok(Self { known: items.map(|item| (item.key().to_owned(), item)).collect(), path, file })
    }

    pub fn get(&self, key: &str) -> Option<&T> {
        self.known.get(key)
    }

    /// Writes the items at once, so that they outlive a process that is killed.
    pub fn add(&mut self, items: Vec<T>) -> Result<()> {
        // The line break comes first, to set an item apart from a line before it that was cut short.
        let lines: String = items.iter().map(|item| format!("\n{}", serde_json::json!(item))).collect();
        self.file.write_all(lines.as_bytes()).map_err(|error| Error::writing(&self.path, error))?;
        self.known.extend(items.into_iter().map(|item| (item.key().to_owned(), item)));
        Ok(())
    }
}
