//! The folder of a saved linear model, and the lines of Python that load it.

use std::path::Path;

use safetensors::tensor::{Dtype, TensorView};
use serde::{Deserialize, Serialize};

use super::model::Model;
use super::ngrams::{Analyzer, word_pattern};
use crate::study::{LinearSetup, TaskKind};
use crate::system::disk;
use crate::system::error::{Error, Result};

const MODEL_TYPE: &str = "augstudy-linear";
const CONFIG: &str = "config.json";
const NGRAMS: &str = "ngrams.json";
const TENSORS: &str = "model.safetensors";
const ENCODER: &str = "encoder";

#[derive(Serialize, Deserialize)]
struct Config {
    model_type: String,
    task: TaskKind,
    labels: Vec<String>,
    pairs: bool,
    threshold: f64,
    ngram_scale: Option<f32>,
    embedding_scale: Option<f32>,
    max_length: Option<usize>,
}

/// A vocabulary, under the names of `TfidfVectorizer`'s arguments.
#[derive(Serialize, Deserialize)]
struct Terms {
    analyzer: Analyzer,
    ngram_range: [usize; 2],
    token_pattern: Option<String>,
    vocabulary: Vec<Box<str>>,
    idf: Vec<f32>,
}

pub(super) fn save(model: &Model, folder: &Path) -> Result<()> {
    let Model { task, labels, threshold, featuriser, weights } = model;
    let (embedding, has_ngrams) = (featuriser.embedding.as_ref(), !featuriser.vocabularies.is_empty());
    if has_ngrams {
        let all = featuriser.vocabularies.iter().map(|own| Terms {
            analyzer: own.analyzer,
            ngram_range: own.analyzer.lengths(),
            token_pattern: matches!(own.analyzer, Analyzer::Words).then(word_pattern),
            vocabulary: own.terms().into_iter().map(Box::from).collect(),
            idf: own.idf.clone(),
        });
        disk::write(&folder.join(NGRAMS), serde_json::json!(Vec::from_iter(all)).to_string())?;
    }
    embedding.map_or(Ok(()), |own| own.encoder.save(&folder.join(ENCODER)))?;

    let bytes = |values: &[f32]| Vec::from_iter(values.iter().flat_map(|value| value.to_le_bytes()));
    let mut tensors = vec![
        ("weight", vec![featuriser.columns(), weights.bias.len()], weights.columns().flat_map(bytes).collect()),
        ("bias", vec![weights.bias.len()], bytes(&weights.bias)),
    ];
    tensors.extend(embedding.map(|own| ("mean", vec![own.mean.len()], bytes(&own.mean))));
    let views =
        tensors.iter().map(|(name, shape, data)| Ok((*name, TensorView::new(Dtype::F32, shape.clone(), data)?)));
    let file = views.collect::<std::result::Result<Vec<_>, _>>().and_then(|views| safetensors::serialize(views, None));
    disk::write(&folder.join(TENSORS), file.map_err(|error| Error::writing(folder, error))?)?;

    let config = Config {
        model_type: MODEL_TYPE.into(),
        task: *task,
        labels: labels.clone(),
        pairs: featuriser.has_pairs,
        threshold: *threshold,
        ngram_scale: has_ngrams.then_some(featuriser.ngram_scale),
        embedding_scale: embedding.map(|own| own.scale),
        max_length: embedding.map(|own| own.encoder.max_length()),
    };
    disk::write_json(&folder.join(CONFIG), &config)
}

/// The linear model in `folder`, unless that holds another kind. `max_length` replaces its encoder's.
#[cfg(feature = "train")]
pub fn saved_in(folder: &Path, max_length: Option<usize>) -> Result<Option<Model>> {
    use super::features::{Embedding, Featuriser};
    use super::ngrams::Vocabulary;
    use super::solver::Weights;

    if !disk::read_json::<serde_json::Value>(&folder.join(CONFIG)).is_ok_and(|own| own["model_type"] == MODEL_TYPE) {
        return Ok(None);
    }
    let damaged = || {
        Error::input(format!("the files of the model {} do not fit each other", folder.display()))
            .help("restore them from a good copy, or save the model again")
    };
    let (config, file): (Config, _) = (disk::read_json(&folder.join(CONFIG))?, disk::read(&folder.join(TENSORS))?);
    let tensors = safetensors::SafeTensors::deserialize(&file).map_err(|_| damaged())?;
    let tensor = |name: &str| -> Result<Vec<f32>> {
        let view = tensors.tensor(name).ok().filter(|view| view.dtype() == Dtype::F32).ok_or_else(damaged)?;
        Ok(view.data().as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes)).collect())
    };
    let terms: Vec<Terms> = config.ngram_scale.map_or(Ok(Vec::new()), |_| disk::read_json(&folder.join(NGRAMS)))?;
    let is_whole = terms.iter().all(|own| own.vocabulary.len() == own.idf.len());
    let embedding = config.embedding_scale.map(|scale| -> Result<Embedding> {
        let id = folder.join(ENCODER);
        let encoder = crate::models::Embedder::load(&id.to_string_lossy(), None, max_length.or(config.max_length))?;
        Ok(Embedding { encoder: super::encoder::on_cpu(encoder), mean: tensor("mean")?, scale })
    });
    let featuriser = Featuriser {
        vocabularies: terms.into_iter().map(|own| Vocabulary::new(own.analyzer, own.vocabulary, own.idf)).collect(),
        ngram_scale: config.ngram_scale.unwrap_or_default(),
        embedding: embedding.transpose()?,
        has_pairs: config.pairs,
    };
    let (matrix, bias, Config { task, labels, threshold, .. }) = (tensor("weight")?, tensor("bias")?, config);
    let outputs = if task == TaskKind::Regression { 1 } else { labels.len() };
    if !is_whole || outputs == 0 || bias.len() != outputs || matrix.len() != featuriser.columns() * outputs {
        return Err(damaged());
    }
    Ok(Some(Model { task, labels, threshold, featuriser, weights: Weights::new(&matrix, bias) }))
}

/// Python that defines `predict` for a saved model.
pub fn python(setup: &LinearSetup, task: TaskKind, has_pairs: bool) -> String {
    let when = |holds: bool, lines: &'static str| if holds { lines } else { "" };
    let has_encoder = setup.pooling.is_some();
    [
        "import json, pathlib, unicodedata, numpy, safetensors.numpy\n",
        when(setup.ngrams, "from sklearn.feature_extraction.text import TfidfVectorizer\n"),
        when(has_encoder, "from sentence_transformers import SentenceTransformer\n"),
        r#"
folder = pathlib.Path("THIS_FOLDER")
config = json.loads((folder / "config.json").read_bytes())
tensors, parts = safetensors.numpy.load_file(folder / "model.safetensors"), []
"#,
        when(
            setup.ngrams,
            r#"for terms in json.loads((folder / "ngrams.json").read_bytes()):
    idf, terms["ngram_range"] = terms.pop("idf"), tuple(terms["ngram_range"])
    counter = TfidfVectorizer(**terms, sublinear_tf=True)
    counter.idf_ = numpy.array(idf)
    parts.append(lambda texts, counter=counter: counter.transform(texts).toarray() * config["ngram_scale"])
"#,
        ),
        when(
            has_encoder,
            r#"encoder = SentenceTransformer(str(folder / "encoder"))
encoder.max_seq_length = config["max_length"]
parts.append(lambda texts: (encoder.encode(texts, normalize_embeddings=True) - tensors["mean"]) * config["embedding_scale"])
"#,
        ),
        r#"
def features(texts):
    return numpy.hstack([part([unicodedata.normalize("NFC", text.strip()) for text in texts]) for part in parts])

"#,
        match has_pairs {
            true => {
                "def predict(firsts, seconds):\n    a, b = features(firsts), features(seconds)\n    \
                 rows = numpy.hstack([a, b, abs(a - b), (a * b).sum(1, keepdims=True)])\n"
            }
            false => "def predict(texts):\n    rows = features(texts)\n",
        },
        "    outputs = rows @ tensors[\"weight\"] + tensors[\"bias\"]\n",
        match task {
            TaskKind::Regression => "    return outputs[:, 0].tolist()\n",
            TaskKind::MultiLabel => {
                "    applies = outputs > numpy.log(config[\"threshold\"] / (1 - config[\"threshold\"]))\n    \
                 return [[config[\"labels\"][label] for label in numpy.flatnonzero(own)] for own in applies]\n"
            }
            _ => "    return [config[\"labels\"][best] for best in outputs.argmax(1)]\n",
        },
    ]
    .concat()
}
