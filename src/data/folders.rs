//! What folders and the names of files say about a dataset.

use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::system::error::{Error, Result};

/// A folder's entries in order, without the hidden ones.
pub fn entries(folder: &Path) -> Result<Vec<PathBuf>> {
    let listed = std::fs::read_dir(folder).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut paths: Vec<PathBuf> = listed.map_err(|error| Error::reading(folder, &error))?;
    paths.retain(|path| !path.file_name().unwrap_or_default().to_string_lossy().starts_with('.'));
    paths.sort();
    Ok(paths)
}

/// The Arrow files of a folder that `save_to_disk` of Hugging Face's `datasets` wrote, or `None` for another folder.
/// For a `DatasetDict` they are those of all its splits.
pub fn saved_to_disk(folder: &Path) -> Option<Vec<PathBuf>> {
    let list = |path: PathBuf, key: &str| {
        serde_json::from_slice::<Value>(&std::fs::read(path).ok()?).ok()?[key].as_array().cloned()
    };
    let files = |split: &Path| -> Option<Vec<PathBuf>> {
        let files = list(split.join("state.json"), "_data_files")?;
        files.iter().map(|file| Some(split.join(file["filename"].as_str()?))).collect()
    };
    let Some(splits) = list(folder.join("dataset_dict.json"), "splits") else { return files(folder) };
    Some(splits.iter().map(|split| files(&folder.join(split.as_str()?))).collect::<Option<Vec<_>>>()?.concat())
}

/// The part of each path that the others lack: `pos` and `neg` for `rt-polarity.pos` and `rt-polarity.neg`.
pub fn class_names(paths: &[PathBuf]) -> Vec<String> {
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
