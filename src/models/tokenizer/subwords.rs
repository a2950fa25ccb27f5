//! Loads a pretrained model's tokenizer from whichever files it comes with, and turns texts into tokens.

use std::sync::OnceLock;

use serde_json::{Value, json};
use tokenizers::{PreTokenizerWrapper, Tokenizer, TruncationParams};

use super::recipes;
use crate::hub::Repository;
use crate::models::config::Config;
use crate::models::input::{Reading, Tokens, WordWindow};
use crate::models::profile::Profile;
use crate::system::error::{Error, Result};
use crate::system::{disk, hash};

/// The most tokens of a question with its context, by default. BoBA used this length.
const DEFAULT_WINDOW: usize = 384;

pub struct Subwords {
    pub tokenizer: Tokenizer,
    pub max_length: usize,
    pub lowercase: bool,
    pub digest: String,
    /// The tokenizer for sentences that come as words, if that is another.
    for_words: OnceLock<Option<Tokenizer>>,
}

/// The tokenizer as a `tokenizer.json` describes it.
fn describe(repository: &Repository, profile: &Profile, settings: &Value) -> Result<Value> {
    // The last is for multilingual MiniLM, which is a BERT with XLM-R's vocabulary.
    let mut files = vec!["tokenizer.json", profile.vocabulary_file, "sentencepiece.bpe.model"];
    files.dedup();
    let (file, path) = repository.require(&files)?;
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
    pub fn load(repository: &Repository, profile: &Profile, config: &Config, reading: Reading) -> Result<Self> {
        let unusable = |cause: String| {
            let error = Error::input(format!("the tokenizer of {} cannot be used: {cause}", repository.name()));
            repository.damaged(error.help("restore the model's own tokenizer files"))
        };
        let settings =
            repository.file("tokenizer_config.json")?.map_or(Ok(Value::Null), |path| repository.read_json(&path))?;
        let mut description = describe(repository, profile, &settings)?;
        if !description.is_object() {
            return Err(unusable("tokenizer.json is not an object".into()));
        }
        let normalizer = &mut description["normalizer"];
        // As in `transformers`, tokenizer_config.json decides whether a WordPiece tokenizer lower-cases.
        if normalizer["type"] == "BertNormalizer" && settings["do_lower_case"].is_boolean() {
            normalizer["lowercase"] = settings["do_lower_case"].clone();
        }
        // A model that was saved here already has any lower-casing in its tokenizer, so its family's default is not used.
        let saved_length = config.file["augstudy_max_length"].as_u64().map(|length| length as usize);
        let uncased = lowercases(normalizer);
        let lowercase = reading.lowercase.unwrap_or(uncased || profile.lowercase && saved_length.is_none());
        if uncased && !lowercase {
            return Err(Error::input(format!("{} is uncased, so `lowercase = false` cannot hold", repository.name()))
                .help("leave `lowercase` out, or choose a cased model"));
        }
        if lowercase && !uncased {
            let steps: Vec<Value> =
                [json!({"type": "Lowercase"}), normalizer.take()].into_iter().filter(Value::is_object).collect();
            *normalizer = json!({"type": "Sequence", "normalizers": steps});
        }

        let room = config.longest_input;
        let default = if reading.questions { DEFAULT_WINDOW } else { reading.default_length() };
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
        // A tagger that was saved here reads words as it did in training, which is what its tokenizer says.
        let is_tagger =
            config.file["architectures"][0].as_str().is_some_and(|name| name.ends_with("TokenClassification"));
        let for_words = if is_tagger && saved_length.is_some() { OnceLock::from(None) } else { OnceLock::new() };
        let loaded = Self { tokenizer, max_length, lowercase, digest, for_words };
        if loaded.encode("", None)?.ids.is_empty() {
            return Err(unusable("it adds no token for the head to read".into()));
        }
        Ok(loaded)
    }

    pub fn encode(&self, text: &str, text_b: Option<&str>) -> Result<Tokens> {
        let text = self.start_of(text);
        let encoding = match text_b {
            Some(text_b) => self.tokenizer.encode_fast((text, self.start_of(text_b)), true),
            None => self.tokenizer.encode_fast(text, true),
        };
        let encoding = encoding.map_err(|error| Error::failure(format!("cannot tokenise {text:?}: {error}")))?;
        let truncated = !encoding.get_overflowing().is_empty();
        Ok(Tokens { ids: encoding.get_ids().to_vec(), segments: encoding.get_type_ids().to_vec(), truncated })
    }

    /// A byte-level tokenizer, such as RoBERTa's, marks the start of a word by the space before it. `transformers` gives
    /// it each word alone, so it has to add that space itself, to the first word too.
    fn for_words(&self) -> &Tokenizer {
        let with_spaces = || {
            let Some(&PreTokenizerWrapper::ByteLevel(bytes)) = self.tokenizer.get_pre_tokenizer() else { return None };
            let mut tokenizer = self.tokenizer.clone();
            tokenizer.with_pre_tokenizer(Some(bytes.add_prefix_space(true)));
            Some(tokenizer)
        };
        self.for_words.get_or_init(with_spaces).as_ref().unwrap_or(&self.tokenizer)
    }

    /// The `tokenizer.json` of a classifier or a tagger. It tidies a text as the data's readers do, so that other programs
    /// get the same tokens: accents are composed, line ends become LF, and outer spaces go.
    pub fn to_save(&self, for_words: bool) -> Value {
        let mut described = json!(if for_words { self.for_words() } else { &self.tokenizer });
        let replace = |pattern, content| json!({"type": "Replace", "pattern": {"Regex": pattern}, "content": content});
        // ModernBERT has tokens that are runs of spaces, and those pass through the normaliser too.
        let outer_spaces = r"\A\s+(?=\S)|(?<=\S)\s+\z";
        let steps = [
            json!({"type": "NFC"}),
            replace(r"\r\n?", "\n"),
            replace(outer_spaces, ""),
            described["normalizer"].take(),
        ];
        described["normalizer"] =
            json!({"type": "Sequence", "normalizers": Vec::from_iter(steps.into_iter().filter(Value::is_object))});
        described
    }

    /// Tokenises the words of `sentence` as if spaces stood between them, and packs whole words into windows.
    pub fn encode_words(&self, sentence: &[&str]) -> Result<Vec<WordWindow>> {
        let failed = |error| Error::failure(format!("cannot tokenise a word: {error}"));
        // The special tokens that go around a text are found from a text of one word.
        let sample = self.tokenizer.encode("a", true).map_err(failed)?;
        let sides = sample.get_sequence_ids();
        let before = sides.iter().take_while(|side| side.is_none()).count();
        let after = sides[before..].iter().rev().take_while(|side| side.is_none()).count();
        let room = self.max_length.saturating_sub(before + after).max(1);
        let unknown = ["[UNK]", "<unk>"].iter().find_map(|token| self.tokenizer.token_to_id(token)).unwrap_or(0);

        let mut windows: Vec<WordWindow> = Vec::new();
        for (index, word) in sentence.iter().enumerate() {
            let spaced = format!("{}{}", if index > 0 { " " } else { "" }, self.start_of(word));
            let mut ids = self.for_words().encode_fast(spaced, false).map_err(failed)?.get_ids().to_vec();
            // A tokenizer may drop a whole word, such as a control character. The word still needs a token for its tag.
            ids.extend(ids.is_empty().then_some(unknown));
            if windows.last().is_none_or(|window| window.tokens.ids.len() + ids.len() > room) {
                let tokens = Tokens { ids: Vec::new(), segments: Vec::new(), truncated: ids.len() > room };
                windows.push(WordWindow { tokens, starts: Vec::new() });
            }
            let last = windows.len() - 1;
            let WordWindow { tokens, starts } = &mut windows[last];
            starts.push((before + tokens.ids.len()) as u32);
            tokens.ids.extend(ids.into_iter().take(room));
        }
        let surround =
            |special: &[u32], own: &[u32]| [&special[..before], own, &special[special.len() - after..]].concat();
        for WordWindow { tokens, .. } in &mut windows {
            tokens.segments = surround(sample.get_type_ids(), &vec![0; tokens.ids.len()]);
            tokens.ids = surround(sample.get_ids(), &tokens.ids);
        }
        Ok(windows)
    }

    /// Cuts off what lies so far into a text that it could never be kept. Otherwise a pair of very long texts would be
    /// slow, since the time that the tokenizer takes to truncate a pair grows with the product of the two lengths.
    fn start_of<'a>(&self, text: &'a str) -> &'a str {
        &text[..text.floor_char_boundary(64 * self.max_length)]
    }
}
