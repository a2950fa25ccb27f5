//! The fixed facts about a family of pretrained encoders.

use crate::nn::Packing;
use crate::study::Defaults;

pub struct Profile {
    /// Its `model_type` in `config.json`.
    pub model_type: &'static str,
    /// How the names of its classes start in `transformers`, as `Bert` starts `BertForSequenceClassification`.
    pub class: &'static str,
    /// How the name of its class for answering questions ends.
    pub answering_class: &'static str,
    /// What `transformers` puts before the names of the encoder's weights.
    pub prefix: &'static str,
    /// The file that holds its vocabulary, in a checkpoint that has no `tokenizer.json`.
    pub vocabulary_file: &'static str,
    pub pad_token: &'static str,
    /// Whether `transformers` must give a saved model `token_type_ids`.
    pub reads_segments: bool,
    /// Whether the token that sums up an input comes last and not first. If so, `transformers` pads on the left.
    pub summary_last: bool,
    /// Whether text is lower-cased by default even though the vocabulary is cased.
    pub lowercase: bool,
    /// The defaults for a model that is at least as wide as BERT-base.
    pub defaults: Defaults,
}

impl Profile {
    /// The row of each sequence's summary token.
    pub fn summary_rows(&self, packing: &Packing) -> Vec<u32> {
        if self.summary_last { packing.last_rows() } else { packing.first_rows() }
    }
}
