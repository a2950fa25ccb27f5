//! Builds the contents of a `tokenizer.json` for checkpoints that come with only a vocabulary file.

use std::path::Path;

use sentencepiece_model::{SentencePieceModel, Type};
use serde_json::{Value, json};

use crate::system::disk;
use crate::system::error::{Error, Result};

fn unreadable(path: &Path, cause: impl std::fmt::Display) -> Error {
    Error::input(format!("{} is not a usable vocabulary: {cause}", path.display())).help("restore the model's own file")
}

fn read_text(path: &Path) -> Result<String> {
    String::from_utf8(disk::read(path)?).map_err(|error| unreadable(path, error))
}

/// The parts that differ between tokenizers.
struct Recipe<'a> {
    normalizer: Value,
    pre_tokenizer: Value,
    decoder: Value,
    model: Value,
    special: &'a [&'a str],
    /// The layout of an input of one text, and of a pair. Each item is `A`, `B` or a special token, with its segment.
    templates: [&'a [(&'a str, u32)]; 2],
}

impl Recipe<'_> {
    fn describe(self, path: &Path, id_of: impl Fn(&str) -> Option<u64>) -> Result<Value> {
        let (mut added, mut special) = (Vec::new(), serde_json::Map::new());
        for &token in self.special {
            let Some(id) = id_of(token) else {
                if self.templates[1].iter().any(|(used, _)| *used == token) {
                    return Err(unreadable(path, format_args!("it has no {token}")));
                }
                continue;
            };
            added.push(json!({"id": id, "content": token, "special": true, "normalized": false,
                "single_word": false, "lstrip": token == "<mask>", "rstrip": false}));
            special.insert(token.into(), json!({"id": token, "ids": [id], "tokens": [token]}));
        }
        let [single, pair] = self.templates.map(|template| {
            let kind = |name: &str| if ["A", "B"].contains(&name) { "Sequence" } else { "SpecialToken" };
            template
                .iter()
                .map(|(name, segment)| json!({kind(name): {"id": name, "type_id": segment}}))
                .collect::<Vec<_>>()
        });
        Ok(json!({"version": "1.0", "added_tokens": added, "normalizer": self.normalizer, "model": self.model,
            "pre_tokenizer": self.pre_tokenizer, "decoder": self.decoder,
            "post_processor": {"type": "TemplateProcessing", "single": single, "pair": pair, "special_tokens": special}}))
    }
}

const ROBERTA_SPECIAL: &[&str] = &["<s>", "<pad>", "</s>", "<unk>", "<mask>"];
const ROBERTA_TEMPLATES: [&[(&str, u32)]; 2] =
    [&[("<s>", 0), ("A", 0), ("</s>", 0)], &[("<s>", 0), ("A", 0), ("</s>", 0), ("</s>", 0), ("B", 0), ("</s>", 0)]];

pub fn word_piece(path: &Path, settings: &Value) -> Result<Value> {
    let vocabulary: Value = read_text(path)?.lines().zip(0..).map(|(token, id): (&str, u64)| (token, id)).collect();
    let recipe = Recipe {
        normalizer: json!({"type": "BertNormalizer", "clean_text": true, "lowercase": true,
            "handle_chinese_chars": settings["tokenize_chinese_chars"] != false, "strip_accents": settings["strip_accents"]}),
        pre_tokenizer: json!({"type": "BertPreTokenizer"}),
        decoder: json!({"type": "WordPiece", "prefix": "##", "cleanup": true}),
        model: json!({"type": "WordPiece", "unk_token": "[UNK]", "continuing_subword_prefix": "##",
            "max_input_chars_per_word": 100, "vocab": vocabulary}),
        special: &["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"],
        templates: [
            &[("[CLS]", 0), ("A", 0), ("[SEP]", 0)],
            &[("[CLS]", 0), ("A", 0), ("[SEP]", 0), ("B", 1), ("[SEP]", 1)],
        ],
    };
    recipe.describe(path, |token| vocabulary[token].as_u64())
}

pub fn byte_pairs(path: &Path, merges: &Path, settings: &Value) -> Result<Value> {
    let (vocabulary, merges): (Value, _) = (disk::read_json(path)?, read_text(merges)?);
    let merges: Vec<&str> = merges.lines().filter(|line| !line.is_empty() && !line.starts_with("#version")).collect();
    let bytes =
        json!({"type": "ByteLevel", "add_prefix_space": settings["add_prefix_space"] == true, "trim_offsets": true});
    let recipe = Recipe {
        normalizer: Value::Null,
        pre_tokenizer: bytes.clone(),
        decoder: bytes,
        model: json!({"type": "BPE", "vocab": vocabulary, "merges": merges}),
        special: ROBERTA_SPECIAL,
        templates: ROBERTA_TEMPLATES,
    };
    recipe.describe(path, |token| vocabulary[token].as_u64())
}

/// A SentencePiece unigram model.
struct Pieces {
    scored: Vec<(String, f32)>,
    unknown: usize,
    normalizers: Vec<Value>,
}

impl Pieces {
    fn read(path: &Path) -> Result<Self> {
        let model = SentencePieceModel::from_slice(disk::read(path)?).map_err(|error| unreadable(path, error))?;
        let unknown = model.pieces().iter().position(|piece| piece.r#type() == Type::Unknown);
        let mut normalizers = Vec::new();
        if let Some(map) = model.normalizer().map(|spec| spec.precompiled_charsmap()).filter(|map| !map.is_empty()) {
            let map = tokenizers::normalizers::Precompiled::from(map).map_err(|error| unreadable(path, error))?;
            normalizers.push(json!(map));
        }
        Ok(Self {
            scored: model.pieces().iter().map(|piece| (piece.piece().to_owned(), piece.score())).collect(),
            unknown: unknown.ok_or_else(|| unreadable(path, "it has no piece for unknown text"))?,
            normalizers,
        })
    }

    fn describe(self, path: &Path, special: &[&str], templates: [&[(&str, u32)]; 2]) -> Result<Value> {
        let spaces = json!({"type": "Metaspace", "replacement": "▁", "prepend_scheme": "always"});
        let recipe = Recipe {
            normalizer: json!({"type": "Sequence", "normalizers": self.normalizers}),
            pre_tokenizer: json!({"type": "Sequence", "pretokenizers": [{"type": "WhitespaceSplit"}, spaces]}),
            decoder: spaces,
            model: json!({"type": "Unigram", "unk_id": self.unknown, "vocab": self.scored}),
            special,
            templates,
        };
        recipe.describe(path, |token| self.scored.iter().position(|(piece, _)| piece == token).map(|id| id as u64))
    }
}

pub fn xlnet(path: &Path, settings: &Value) -> Result<Value> {
    let mut pieces = Pieces::read(path)?;
    // XLNet splits a comma from the number before it.
    for (piece, score) in &mut pieces.scored {
        if piece.strip_suffix(',').is_some_and(|rest| rest.ends_with(|c: char| c.is_ascii_digit())) {
            *score -= 100.0;
        }
    }
    let mut first =
        Vec::from(["``", "''"].map(|quote| json!({"type": "Replace", "pattern": {"String": quote}, "content": "\""})));
    if settings["keep_accents"] != true {
        first.extend([json!({"type": "NFKD"}), json!({"type": "StripAccents"})]);
    }
    if settings["do_lower_case"] == true {
        first.push(json!({"type": "Lowercase"}));
    }
    pieces.normalizers.splice(0..0, first);
    pieces.describe(
        path,
        &["<unk>", "<s>", "</s>", "<cls>", "<sep>", "<pad>", "<mask>", "<eod>", "<eop>"],
        [&[("A", 0), ("<sep>", 0), ("<cls>", 2)], &[("A", 0), ("<sep>", 0), ("B", 1), ("<sep>", 1), ("<cls>", 2)]],
    )
}

/// XLM-R numbers its pieces as fairseq did: four special tokens first, and the mask last.
pub fn xlm_roberta(path: &Path) -> Result<Value> {
    let mut pieces = Pieces::read(path)?;
    let mut special = ROBERTA_SPECIAL.iter().map(|&token| (token.to_owned(), 0.0));
    pieces.scored.splice(..pieces.scored.len().min(3), special.by_ref().take(4));
    pieces.scored.extend(special);
    pieces.unknown = 3;
    pieces.describe(path, ROBERTA_SPECIAL, ROBERTA_TEMPLATES)
}

/// A SentencePiece model that adds no token of its own.
pub fn bare_pieces(path: &Path) -> Result<Value> {
    Pieces::read(path)?.describe(path, &[], [&[("A", 0)], &[("A", 0), ("B", 0)]])
}
