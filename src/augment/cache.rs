//! Work that is slow or paid for, kept on disk: a file for each model and its settings, and a line of JSON for each item.

use std::collections::HashMap;
use std::fs::{File, OpenOptions};
use std::io::{Read, Seek, SeekFrom, Write};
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

    /// Whether a later item with this key takes this one's place.
    fn is_provisional(&self) -> bool {
        false
    }
}

pub struct Cache<T> {
    path: PathBuf,
    file: File,
    /// The byte of the file at which the next reading starts.
    read_up_to: u64,
    known: HashMap<String, T>,
}

impl<T: Cached> Cache<T> {
    /// `digest` identifies the model and the settings that make the items.
    pub fn open(digest: &str) -> Result<Self> {
        let folder = crate::hub::own_cache().join(T::FOLDER);
        disk::create_folder(&folder)?;
        let path = folder.join(format!("{digest}.jsonl"));
        let file = OpenOptions::new()
            .read(true)
            .create(true)
            .append(true)
            .open(&path)
            .map_err(|error| Error::writing(&path, error))?;
        let mut cache = Self { path, file, read_up_to: 0, known: HashMap::new() };
        cache.refresh().map(|()| cache)
    }

    /// Reads what has been added to the file, here or by another arm or process. Of two lines for one item, the first
    /// counts unless it is provisional. A line that a crash cut short is skipped, so its item is made again.
    pub fn refresh(&mut self) -> Result<()> {
        let mut bytes = Vec::new();
        let read = self.file.seek(SeekFrom::Start(self.read_up_to)).and_then(|_| self.file.read_to_end(&mut bytes));
        read.map_err(|error| Error::reading(&self.path, &error))?;
        for item in bytes.split(|&byte| byte == b'\n').filter_map(|line| serde_json::from_slice::<T>(line).ok()) {
            self.learn(item);
        }
        // The last line is read again next time, because another process may still be writing it.
        self.read_up_to += bytes.iter().rposition(|&byte| byte == b'\n').unwrap_or(0) as u64;
        Ok(())
    }

    fn learn(&mut self, item: T) {
        if self.known.get(item.key()).is_none_or(T::is_provisional) {
            self.known.insert(item.key().to_owned(), item);
        }
    }

    pub fn get(&self, key: &str) -> Option<&T> {
        self.known.get(key)
    }

    /// Writes the items at once, so that they outlive a process that is killed.
    pub fn add(&mut self, items: Vec<T>) -> Result<()> {
        // The line break comes first, to set an item apart from a line before it that was cut short.
        let lines: String = items.iter().map(|item| format!("\n{}", serde_json::json!(item))).collect();
        self.file.write_all(lines.as_bytes()).map_err(|error| Error::writing(&self.path, error))?;
        self.refresh()?;
        // On a network drive, two machines' appends may overwrite each other.
        for item in items {
            self.learn(item);
        }
        Ok(())
    }
}
