//! Whole words and their vectors, for the models that are not pretrained.
//!
//! Vectors from a GloVe file stay fixed, as in Wei and Zou 2019, and a word that the file lacks is all zeros. Without a
//! file, words are hashed into a table of random vectors, which is trained. Either way, the vocabulary does not depend
//! on the training data.

use std::collections::HashMap;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::sync::{Arc, LazyLock};

use regex::Regex;

use super::input::{Reading, Tokens, WordWindow};
use crate::nn::{Engine, Init, Param, Parameters, Role};
use crate::stats::random::Stream;
use crate::study::Defaults;
use crate::system::error::{Error, Result};
use crate::system::hash;

/// The search ranges of the LSTM and the CNN.
pub const DEFAULTS: Defaults =
    Defaults { learning_rate: [1e-3, 1e-2], dropout: [0.1, 0.5], epochs: [2.0, 30.0], ..Defaults::BASE };

const HASHED_ROWS: usize = 1 << 17;
const HASHED_WIDTH: usize = 100;
/// Stands for an unknown word, an empty text, and the gap between the texts of a pair.
const BLANK: u32 = 0;

static WORD: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\w+|[^\w\s]").expect("a valid pattern"));

pub struct Words {
    /// The row of each word, or `None` when words are hashed.
    rows: Option<HashMap<String, u32>>,
    vectors: Arc<Vec<f32>>,
    pub width: usize,
    pub max_length: usize,
    pub lowercase: bool,
    pub digest: String,
}

impl Words {
    pub fn load(path: Option<&Path>, reading: Reading) -> Result<Self> {
        let (max_length, lowercase) =
            (reading.max_length.unwrap_or(reading.default_length()), reading.lowercase.unwrap_or(true));
        let (rows, vectors, width, digest) = match path {
            Some(path) => {
                let digest = hash::file_digest(path).map_err(|error| Error::reading(path, &error))?;
                let (rows, vectors, width) = read_glove(path)?;
                (Some(rows), vectors, width, digest)
            }
            None => {
                let mut rng = Stream::new(0).child("word vectors").rng();
                let vectors = (0..HASHED_ROWS * HASHED_WIDTH).map(|_| (rng.unit() * 0.1 - 0.05) as f32).collect();
                (None, vectors, HASHED_WIDTH, "random vectors".into())
            }
        };
        Ok(Self { rows, vectors: Arc::new(vectors), width, max_length, lowercase, digest })
    }

    pub fn vocabulary(&self) -> usize {
        self.vectors.len() / self.width
    }

    fn cased(&self, text: &str) -> String {
        if self.lowercase { text.to_lowercase() } else { text.to_owned() }
    }

    fn id(&self, word: &str) -> u32 {
        match &self.rows {
            Some(rows) => rows.get(word).copied().unwrap_or(BLANK),
            None => 1 + (fnv1a(word) % (HASHED_ROWS as u64 - 1)) as u32,
        }
    }

    fn ids(&self, text: &str) -> Vec<u32> {
        WORD.find_iter(&self.cased(text)).map(|word| self.id(word.as_str())).collect()
    }

    /// For a tagger, each word of the sentence is one token.
    pub fn encode_words(&self, sentence: &[&str]) -> Vec<WordWindow> {
        let window = |words: &[&str]| {
            let ids = words.iter().map(|word| self.id(&self.cased(word))).collect();
            let tokens = Tokens { ids, segments: vec![0; words.len()], truncated: false };
            WordWindow { tokens, starts: (0..words.len() as u32).collect() }
        };
        sentence.chunks(self.max_length).map(window).collect()
    }

    pub fn encode(&self, text: &str, text_b: Option<&str>) -> Tokens {
        let (mut ids, mut second) = (self.ids(text), text_b.map(|text| self.ids(text)));
        let room = self.max_length - usize::from(second.is_some());
        let second_length = second.as_ref().map_or(0, Vec::len);
        let truncated = ids.len() + second_length > room;
        // The longer text is cut first.
        ids.truncate(room - second_length.min(room / 2));
        if let Some(second) = &mut second {
            second.truncate(room - ids.len());
            ids.push(BLANK);
            ids.append(second);
        }
        if ids.is_empty() {
            ids.push(BLANK);
        }
        Tokens { segments: vec![0; ids.len()], ids, truncated }
    }
}

fn fnv1a(word: &str) -> u64 {
    word.bytes().fold(0xcbf2_9ce4_8422_2325, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3))
}

/// Each word's row, the rows (the first of them zeros), and their width.
fn read_glove(path: &Path) -> Result<(HashMap<String, u32>, Vec<f32>, usize)> {
    let file = std::fs::File::open(path).map_err(|error| Error::reading(path, &error))?;
    let bad = |line: usize| {
        Error::input(format!("{}, line {line}: not a word followed by its vector", path.display()))
            .help("give a text file in GloVe's format: a word and the same count of numbers on each line")
    };
    let (mut rows, mut vectors, mut width) = (HashMap::new(), Vec::new(), 0);
    for (index, line) in BufReader::new(file).lines().enumerate() {
        let line = line.map_err(|_| bad(index + 1))?;
        let fields: Vec<&str> = line.trim_end().split(' ').collect();
        // word2vec's and fastText's text files start with their two sizes.
        if line.trim().is_empty()
            || index == 0 && fields.len() == 2 && fields.iter().all(|field| field.parse::<u32>().is_ok())
        {
            continue;
        }
        if width == 0 {
            width = fields.len() - 1;
            vectors.resize(width, 0.0);
        }
        if width == 0 || fields.len() <= width {
            return Err(bad(index + 1));
        }
        // A few of GloVe's own words hold spaces.
        let (word, numbers) = fields.split_at(fields.len() - width);
        rows.entry(word.join(" ")).or_insert((vectors.len() / width) as u32);
        for number in numbers {
            vectors.push(number.parse::<f32>().ok().filter(|number| number.is_finite()).ok_or_else(|| bad(index + 1))?);
        }
    }
    if rows.is_empty() { Err(bad(1)) } else { Ok((rows, vectors, width)) }
}

/// The first layer of the LSTM and the CNN.
pub enum Embedding {
    Trained(Param),
    Fixed(Arc<Words>),
}

impl Embedding {
    pub fn new(parameters: &mut Parameters, words: &Arc<Words>) -> Self {
        if words.rows.is_some() {
            return Self::Fixed(Arc::clone(words));
        }
        let init = Init::Given(Arc::clone(&words.vectors));
        Self::Trained(parameters.add("words.weight", &[words.vocabulary(), words.width], Role::Table, init))
    }

    pub fn forward<E: Engine>(&self, engine: &mut E, ids: &[u32]) -> Result<E::Value> {
        match self {
            Self::Trained(table) => engine.embed(&[(*table, ids)]),
            Self::Fixed(words) => {
                let rows = ids.iter().flat_map(|&id| &words.vectors[id as usize * words.width..][..words.width]);
                engine.constant(&rows.copied().collect::<Vec<f32>>(), words.width)
            }
        }
    }
}
