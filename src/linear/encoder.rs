//! A pretrained network as the frozen encoder of a linear model.

use std::path::Path;
use std::sync::Arc;

use super::features::Encoder;
use crate::data::Example;
use crate::models::Embedder;
use crate::study::{LinearSetup, ModelSetup, ModelSpec, portable_id};
use crate::system::device::Device;
use crate::system::error::Result;
use crate::system::hash;
use crate::system::stop::Stop;

struct Placed {
    embedder: Arc<Embedder>,
    device: Device,
}

/// Every encoder starts on the CPU, and a trial moves it to its own device.
pub(super) fn on_cpu(embedder: Embedder) -> Arc<dyn Encoder> {
    Arc::new(Placed { embedder: Arc::new(embedder), device: Device::Cpu })
}

impl Encoder for Placed {
    fn embed(&self, texts: &[&str], stop: &Stop) -> Result<Vec<Arc<[f32]>>> {
        self.embedder.embed(texts, self.device, stop)
    }

    fn on(&self, device: Device) -> Arc<dyn Encoder> {
        Arc::new(Self { embedder: Arc::clone(&self.embedder), device })
    }

    fn max_length(&self) -> usize {
        self.embedder.max_length()
    }

    fn save(&self, folder: &Path) -> Result<()> {
        self.embedder.copy_files(folder)
    }
}

/// The encoder of `spec`, and what results say of it. `datasets` are each one's name and training examples.
pub fn load_encoder<'a>(
    spec: &ModelSpec,
    datasets: impl Iterator<Item = (&'a String, &'a [Example])>,
) -> Result<(Arc<dyn Encoder>, ModelSetup)> {
    let embedder = Embedder::load(&spec.id, spec.revision.as_deref(), spec.max_length)?;
    let Embedder { model, pooling, prompt, parameters, .. } = &embedder;
    let mut setup = ModelSetup {
        id: portable_id(&spec.id),
        commit: model.commit().map(str::to_owned),
        digest: hash::digest([&model.digest(), prompt]),
        parameters: parameters.count(),
        vocabulary: model.vocabulary(),
        linear: Some(LinearSetup { ngrams: false, pooling: Some(*pooling), max_length: Some(embedder.max_length()) }),
        is_english: model.is_english(),
        ..ModelSetup::default()
    };
    for (name, examples) in datasets {
        let texts = || examples.iter().flat_map(|one| [Some(&one.text), one.text_b.as_ref()]).flatten();
        // A token has at least one byte, so a short text need not be tokenised to know that it fits.
        let long = texts().filter(|text| text.len() + prompt.len() + 4 > embedder.max_length());
        let cut = long.map(|text| Ok(usize::from(embedder.tokenize(text)?.truncated))).sum::<Result<usize>>()?;
        setup.cut_texts.extend((cut > 0).then(|| (name.clone(), [cut, texts().count()])));
    }
    Ok((on_cpu(embedder), setup))
}
