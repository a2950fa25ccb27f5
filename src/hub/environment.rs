//! The environment variables of `huggingface_hub`, read as it reads them, so that both use one cache and one token.

use std::path::PathBuf;

use regex::{Captures, Regex};

/// An empty variable counts as one that is not set.
pub fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// The first of `names` that is set, with its value.
pub fn first_set<'a>(names: &[&'a str]) -> Option<(&'a str, String)> {
    names.iter().find_map(|&name| Some((name, variable(name)?)))
}

fn home() -> PathBuf {
    std::env::home_dir().unwrap_or_default()
}

/// The path in the first of `names` that is set. A leading `~` and any `$NAME` are expanded, because no shell has
/// done so when the value comes from a Dockerfile, a `.env` file or a notebook.
fn path(names: &[&str]) -> Option<PathBuf> {
    let (_, value) = first_set(names)?;
    let mention = Regex::new(r"\$(?:([0-9A-Za-z_]+)|\{([^}=]+)\})").expect("the pattern is valid");
    let expanded = mention.replace_all(&value, |found: &Captures<'_>| {
        let (whole, [name]) = found.extract();
        std::env::var(name).unwrap_or_else(|_| whole.to_owned())
    });
    let path = PathBuf::from(&*expanded);
    Some(path.strip_prefix("~").map_or_else(|_| path.clone(), |rest| home().join(rest)))
}

/// The first of `names` that is set, if it says yes.
fn switch(names: &[&'static str]) -> Option<&'static str> {
    let (name, value) = first_set(names)?;
    ["1", "on", "yes", "true"].contains(&value.to_lowercase().as_str()).then_some(name)
}

/// The folder under which programs keep their caches.
fn user_cache() -> PathBuf {
    path(&["XDG_CACHE_HOME"]).unwrap_or_else(|| home().join(".cache"))
}

/// Where this program keeps what it has downloaded and translated.
pub fn own_cache() -> PathBuf {
    path(&["AUGSTUDY_CACHE"]).unwrap_or_else(|| user_cache().join("augstudy"))
}

fn hub_home() -> PathBuf {
    path(&["HF_HOME"]).unwrap_or_else(|| user_cache().join("huggingface"))
}

pub fn hub_cache() -> PathBuf {
    path(&["HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE"]).unwrap_or_else(|| hub_home().join("hub"))
}

pub fn endpoint() -> String {
    variable("HF_ENDPOINT").map_or("https://huggingface.co".into(), |endpoint| endpoint.trim_end_matches('/').into())
}

pub fn token() -> Option<String> {
    if switch(&["HF_HUB_DISABLE_IMPLICIT_TOKEN"]).is_some() {
        return None;
    }
    let clean = |token: String| Some(token.trim().replace(['\r', '\n'], "")).filter(|token| !token.is_empty());
    first_set(&["HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"]).and_then(|(_, token)| clean(token)).or_else(|| {
        let file = path(&["HF_TOKEN_PATH"]).unwrap_or_else(|| hub_home().join("token"));
        clean(std::fs::read_to_string(file).ok()?)
    })
}

/// The variable that forbids downloads, if one does.
pub fn offline() -> Option<&'static str> {
    switch(&["HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE"])
}
