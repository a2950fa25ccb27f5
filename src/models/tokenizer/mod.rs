//! A pretrained model's tokenizer, from whichever files it comes with.

pub mod pairs;
pub mod recipes;

use serde_json::{Value, json};
use tokenizers::{Tokenizer, TruncationParams};

use super::{Config, Family, Reading, Tokens};
use crate::hub::Repository;
use crate::system::disk;
use crate::system::error::{Error, Result};
use crate::system::hash;

/// The longest input in Longpre et al.
pub const DEFAULT_LENGTH: usize = 100;
/// The window of the course that BoBA was written for.
const DEFAULT_WINDOW: usize = 384;

pub struct Subwords {
    pub tokenizer: Tokenizer,
    pub max_length: usize,
    pub lowercase: bool,
    pub digest: String,
}

/// The tokenizer as a `tokenizer.json` describes it.
fn describe(repository: &Repository, family: Family, settings: &Value) -> Result<Value> {
    let own = match family {
        Family::Bert | Family::DistilBert => "vocab.txt",
        Family::Roberta => "vocab.json",
        Family::XlmRoberta => "sentencepiece.bpe.model",
        Family::Xlnet => "spiece.model",
    };
    // Multilingual MiniLM is a BERT with XLM-R's vocabulary.
    let (file, path) = repository.require(&["tokenizer.json", own, "sentencepiece.bpe.model"])?;
    let description = match file {
        "tokenizer.json" => disk::read_json(&path),
        "vocab.txt" => recipes::word_piece(&path, settings),
        "vocab.json" => recipes::byte_pairs(&path, &repository.require(&["merges.txt"])?.1, settings),
        "spiece.model" => recipes::xlnet(&path, settings),
        _ => recipes::xlm_roberta(&path),
    };
    description.map_err(|error| repository.damaged(error))
}

fn lowercases(normalizer: &Value) -> bool {
    normalizer["lowercase"] == true
        || normalizer["type"] == "Lowercase"
        || normalizer["normalizers"].as_array().is_some_and(|steps| steps.iter().any(lowercases))
}

impl Subwords {
    pub fn load(repository: &Repository, config: &Config, reading: Reading) -> Result<Self> {
        let unusable = |cause: String| {
            let error = Error::input(format!("the tokenizer of {} cannot be used: {cause}", repository.name()));
            repository.damaged(error.help("restore the model's own tokenizer files"))
        };
        let settings =
            repository.file("tokenizer_config.json")?.map_or(Ok(Value::Null), |path| repository.read_json(&path))?;
        let mut description = describe(repository, config.family, &settings)?;
        if !description.is_object() {
            return Err(unusable("tokenizer.json is not an object".into()));
        }
        let normalizer = &mut description["normalizer"];
        // As in `transformers`, the settings have the last word on a WordPiece vocabulary's case.
        if normalizer["type"] == "BertNormalizer" && settings["do_lower_case"].is_boolean() {
            normalizer["lowercase"] = settings["do_lower_case"].clone();
        }
        // Longpre et al. lower-case XLNet's input. A model saved here has that settled in its tokenizer.
        let saved_length = config.file["augstudy_max_length"].as_u64().map(|length| length as usize);
        let uncased = lowercases(normalizer);
        let lowercase =
            reading.lowercase.unwrap_or(uncased || config.family == Family::Xlnet && saved_length.is_none());
        if uncased && !lowercase {
            return Err(Error::input(format!("{} is uncased, so `lowercase = false` cannot hold", repository.name()))
                .help("leave `lowercase` out, or choose a cased model"));
        }
        if lowercase && !uncased {
            let steps: Vec<Value> =
                [json!({"type": "Lowercase"}), normalizer.take()].into_iter().filter(Value::is_object).collect();
            *normalizer = json!({"type": "Sequence", "normalizers": steps});
        }

        let room = config.positions.saturating_sub(config.first_position);
        let default = if reading.questions { DEFAULT_WINDOW } else { DEFAULT_LENGTH };
        let max_length = reading.max_length.or(saved_length).unwrap_or(default.min(room));
        if max_length > room {
            return Err(Error::input(format!(
                "max_length is {max_length}, but {} reads at most {room} tokens",
                repository.name()
            ))
            .help(format!("set max_length to {room} or less")));
        }
        let mut tokenizer: Tokenizer = description.to_string().parse().map_err(|error| unusable(format!("{error}")))?;
        let truncation = TruncationParams { max_length, ..Default::default() };
        tokenizer.with_padding(None).with_truncation(Some(truncation)).map_err(|error| unusable(error.to_string()))?;

        let mut vocabulary: Vec<(u32, String)> =
            tokenizer.get_vocab(true).into_iter().map(|(token, id)| (id, token)).collect();
        vocabulary.sort_unstable();
        if let Some((id, _)) = vocabulary.last().filter(|(id, _)| *id as usize >= config.vocabulary) {
            return Err(unusable(format!("it has a token {id}, but the model has {} embeddings", config.vocabulary)));
        }
        let digest = hash::digest(vocabulary.iter().map(|(_, token)| token));
        let loaded = Self { tokenizer, max_length, lowercase, digest };
        if loaded.encode("", None)?.ids.is_empty() {
            return Err(unusable("it adds no token for the head to read".into()));
        }
        Ok(loaded)
    }

    pub fn encode(&self, text: &str, text_b: Option<&str>) -> Result<Tokens> {
        // Nothing further on can be kept, and cutting a pair costs the product of the two lengths.
        let head = |text: &'_ str| text.floor_char_boundary(64 * self.max_length);
        let text = &text[..head(text)];
        let encoding = match text_b {
            Some(text_b) => self.tokenizer.encode_fast((text, &text_b[..head(text_b)]), true),
            None => self.tokenizer.encode_fast(text, true),
        };
        let encoding = encoding.map_err(|error| Error::failure(format!("cannot tokenise {text:?}: {error}")))?;
        let truncated = !encoding.get_overflowing().is_empty();
        Ok(Tokens { ids: encoding.get_ids().to_vec(), segments: encoding.get_type_ids().to_vec(), truncated })
    }
}
