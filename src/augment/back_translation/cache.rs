//! Translations on disk: a file for each pair of models and their settings, and a line for each sentence.

use std::collections::HashMap;
use std::fs::{File, OpenOptions};
use std::io::Write;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::system::disk;
use crate::system::error::{Error, Result};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Translation {
    pub text: String,
    pub pivot: String,
    /// `None` for one that the model did not finish.
    pub candidates: Vec<Option<String>>,
}

pub struct Cache {
    path: PathBuf,
    file: File,
    known: HashMap<String, Translation>,
}

impl Cache {
    pub fn open(digest: &str) -> Result<Self> {
        let root = crate::hub::own_cache();
        disk::create_folder(&root.join("translations"))?;
        let path = root.join("translations").join(format!("{digest}.jsonl"));
        let file =
            OpenOptions::new().create(true).append(true).open(&path).map_err(|error| Error::writing(&path, error))?;
        let bytes = disk::read(&path)?;
        // A torn line is a sentence to translate again. Read backwards, so that a sentence's first line counts.
        let lines =
            bytes.rsplit(|&byte| byte == b'\n').filter_map(|line| serde_json::from_slice::<Translation>(line).ok());
        Ok(Self { known: lines.map(|translation| (translation.text.clone(), translation)).collect(), path, file })
    }

    pub fn get(&self, text: &str) -> Option<&Translation> {
        self.known.get(text)
    }

    pub fn add(&mut self, translations: Vec<Translation>) -> Result<()> {
        // Each line starts with the line end, which sets it apart from a torn one before it.
        let lines: String =
            translations.iter().map(|translation| format!("\n{}", serde_json::json!(translation))).collect();
        self.file.write_all(lines.as_bytes()).map_err(|error| Error::writing(&self.path, error))?;
        self.known.extend(translations.into_iter().map(|translation| (translation.text.clone(), translation)));
        Ok(())
    }
}
