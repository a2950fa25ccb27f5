//! Each translator's way from text to token ids and back.

use std::collections::HashMap;
use std::path::Path;

use serde_json::{Value, json};
use tokenizers::Tokenizer;

use super::load::Kind;
use super::moses;
use crate::hub::Repository;
use crate::models::tokenizer::recipes;
use crate::system::disk;
use crate::system::error::{Error, Result};

const END: &str = "</s>";
const UNKNOWN: &str = "<unk>";

pub struct Vocabulary {
    kind: Kind,
    /// Cuts a text into pieces. Their ids come from `source`.
    tokenizer: Tokenizer,
    source: HashMap<String, u32>,
    target: HashMap<u32, String>,
    /// Whether the source language is English, for which Moses has a special rule about apostrophes.
    english: bool,
}

impl Vocabulary {
    pub fn load(repository: &Repository, kind: Kind) -> Result<Self> {
        let path = |file: &str| repository.require(&[file]).map(|(_, path)| path);
        let numbered = |path: &Path| repository.read_json::<HashMap<String, u32>>(path);
        let damaged = |error| repository.damaged(error);
        let (description, source, target): (Value, _, _) = match kind {
            Kind::T5 => match repository.require(&["tokenizer.json", "spiece.model"])? {
                ("tokenizer.json", path) => (repository.read_json(&path)?, None, None),
                (_, path) => (recipes::bare_pieces(&path).map_err(damaged)?, None, None),
            },
            Kind::Marian => {
                let target = repository.file("target_vocab.json")?.map(|path| numbered(&path)).transpose()?;
                (
                    recipes::bare_pieces(&path("source.spm")?).map_err(damaged)?,
                    Some(numbered(&path("vocab.json")?)?),
                    target,
                )
            }
            Kind::Fsmt => (
                fast_bpe(&path("merges.txt")?)?,
                Some(numbered(&path("vocab-src.json")?)?),
                Some(numbered(&path("vocab-tgt.json")?)?),
            ),
        };
        let unusable = |cause: &dyn std::fmt::Display| {
            let error = Error::input(format!("the tokenizer of {} cannot be used: {cause}", repository.name()));
            damaged(error.help("restore the model's own tokenizer files"))
        };
        let mut tokenizer: Tokenizer = description.to_string().parse().map_err(|error| unusable(&error))?;
        tokenizer.with_padding(None).with_truncation(None).map_err(|error| unusable(&error))?;
        let source = source.unwrap_or_else(|| tokenizer.get_vocab(true));
        if let Some(token) = [END, UNKNOWN].iter().find(|token| !source.contains_key(**token)) {
            return Err(unusable(&format_args!("it has no {token}")));
        }
        let target = target.as_ref().unwrap_or(&source).iter().map(|(piece, &id)| (id, piece.clone())).collect();
        let english = repository.read_json::<Value>(&path("config.json")?)?["langs"][0] == "en";
        Ok(Self { kind, tokenizer, source, target, english })
    }

    pub fn encode(&self, text: &str) -> Result<Vec<u32>> {
        let prepared = if self.kind == Kind::Fsmt { moses::tokenize(text, self.english) } else { text.to_owned() };
        let encoding = self
            .tokenizer
            .encode(prepared, false)
            .map_err(|error| Error::failure(format!("cannot tokenise {text:?}: {error}")))?;
        let pieces = encoding.get_tokens().iter().map(String::as_str).chain([END]);
        Ok(pieces.map(|piece| *self.source.get(piece).unwrap_or(&self.source[UNKNOWN])).collect())
    }

    /// `None` if the model wrote something that is not text, such as its unknown token.
    pub fn decode(&self, ids: &[u32]) -> Option<String> {
        let is_special =
            |piece: &str| piece.len() > 2 && piece.starts_with('<') && piece.ends_with('>') && !piece.ends_with("</w>");
        let joined: String = ids
            .iter()
            .map(|id| self.target.get(id).map(String::as_str).filter(|piece| !is_special(piece)))
            .collect::<Option<_>>()?;
        Some(if self.kind == Kind::Fsmt {
            moses::detokenize(&joined.replace("</w>", " "))
        } else {
            joined.replace('▁', " ").trim().to_owned()
        })
    }
}

/// Builds a tokenizer from fastBPE's merges. Its ids are never used, so its vocabulary is simply every piece that the
/// merges can make.
fn fast_bpe(path: &Path) -> Result<Value> {
    let text = String::from_utf8_lossy(&disk::read(path)?).into_owned();
    let lines = text.lines().filter(|line| !line.starts_with("#version")).map(str::split_whitespace);
    let merges: Vec<[&str; 2]> = lines.filter_map(|mut fields| Some([fields.next()?, fields.next()?])).collect();
    let letters =
        ('!'..'\u{530}').chain('\u{2010}'..'\u{2200}').flat_map(|letter| [letter.to_string(), format!("{letter}</w>")]);
    let made =
        merges.iter().flat_map(|[left, right]| [(*left).to_owned(), (*right).to_owned(), format!("{left}{right}")]);
    let pieces: std::collections::BTreeSet<String> = letters.chain(made).chain([UNKNOWN.to_owned()]).collect();
    let vocabulary: Value = pieces.into_iter().zip(0u32..).collect();
    Ok(json!({"version": "1.0", "pre_tokenizer": {"type": "WhitespaceSplit"},
        "model": {"type": "BPE", "vocab": vocabulary, "merges": merges, "end_of_word_suffix": "</w>", "unk_token": UNKNOWN}}))
}
