//! A model that reads a context for a question's answer: one encoder, or a mixture of experts as in BoBA.

use serde::{Deserialize, Serialize};

use super::encoder::{Asked, Encoder};
use super::{Batch, Config, Loader, Pretrained};
use crate::nn::{Activation, Engine, Init, Linear, Parameters};
use crate::system::error::{Error, Result};

/// The key of `config.json` under which a saved mixture has its [`Shape`].
pub const MIXTURE_KEY: &str = "augstudy_mixture";

/// What weights a mixture's experts.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum GateKind {
    /// Equal weights.
    Average,
    /// One hidden layer over the experts' summary tokens.
    Mlp,
    /// Another encoder, which reads the same input.
    Encoder,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Shape {
    experts: usize,
    gate: GateKind,
}

/// What training leaves alone.
#[derive(Debug, Clone, Copy, Default)]
pub struct Frozen {
    /// The experts, whole.
    pub experts: bool,
    /// So many of each expert's first blocks.
    pub blocks: usize,
}

struct Expert {
    encoder: Encoder,
    output: Linear,
}

enum Gate {
    Average,
    Mlp([Linear; 2]),
    Encoder(Encoder, Linear),
}

pub struct Reader {
    pub parameters: Parameters,
    /// `None` for one encoder.
    pub(super) shape: Option<Shape>,
    experts: Vec<Expert>,
    gate: Gate,
    /// Tells the domain from the first expert's summary token.
    discriminator: Option<[Linear; 2]>,
}

pub struct Read<V> {
    /// `[tokens, 2]`: the scores of a start and of an end.
    pub scores: V,
    /// `[sequences, experts]`, before the softmax.
    pub gate: Option<V>,
    /// `[sequences, domains]`.
    pub domains: Option<V>,
}

impl Expert {
    fn load(loader: &mut Loader<'_>, config: &Config, trained: bool) -> Self {
        let encoder = Encoder::load(loader, config);
        Self { encoder, output: loader.linear_or_new("qa_outputs", (config.width, 2), config.init, trained) }
    }
}

impl Pretrained {
    /// Whether it was fine-tuned to answer questions.
    pub fn answers_questions(&self) -> bool {
        let loader = self.loader();
        loader.has("qa_outputs.weight") || loader.has("expert0.qa_outputs.weight")
    }

    fn loader(&self) -> Loader<'_> {
        Loader::new(Some(&self.checkpoint), self.config.family.prefix())
    }

    /// The reader that this checkpoint holds. Unless it must be `trained`, a head that it lacks is new.
    pub fn reader(&self, trained: bool) -> Result<Reader> {
        if let Ok(Shape { experts: count @ 1..=1000, gate }) = Shape::deserialize(&self.config.file[MIXTURE_KEY]) {
            return self.assemble(&vec![self; count], gate, true);
        }
        let mut loader = self.loader();
        let experts = vec![Expert::load(&mut loader, &self.config, trained)];
        Ok(Reader { parameters: loader.finish()?, shape: None, experts, gate: Gate::Average, discriminator: None })
    }

    /// A mixture of `experts` under a new gate. A gate that is an encoder starts as this one.
    pub fn mixture(&self, experts: &[&Self], gate: GateKind) -> Result<Reader> {
        self.assemble(experts, gate, false)
    }

    /// It is an error unless `other`, called `name`, differs from this model in its weights alone.
    pub fn check_like(&self, other: &Self, name: &str) -> Result<()> {
        let traits = |model: &Self| (model.config.digest(), model.config.width, model.tokenizer.digest.clone());
        if traits(self) == traits(other) {
            return Ok(());
        }
        Err(Error::input(format!("{name} has another architecture or vocabulary than the study's model"))
            .help("give the study the model that it was trained from"))
    }

    fn assemble<'a>(&'a self, sources: &[&'a Self], kind: GateKind, trained: bool) -> Result<Reader> {
        let (mut loader, config, count) = (self.loader(), &self.config, sources.len());
        let expert = |(index, source): (usize, &&'a Self)| {
            loader.part(&source.checkpoint, &format!("expert{index}."), |loader| Expert::load(loader, config, true))
        };
        let experts = sources.iter().enumerate().map(expert).collect();
        let gate = loader.part(&self.checkpoint, "gate.", |loader| {
            let layer = |loader: &mut Loader<'_>, name, sizes| loader.linear_or_new(name, sizes, config.init, trained);
            match kind {
                GateKind::Average => Gate::Average,
                GateKind::Mlp => Gate::Mlp([
                    layer(loader, "hidden", (count * config.width, config.width)),
                    layer(loader, "output", (config.width, count)),
                ]),
                GateKind::Encoder => {
                    Gate::Encoder(Encoder::load(loader, config), layer(loader, "output", (config.width, count)))
                }
            }
        });
        let shape = Some(Shape { experts: count, gate: kind });
        Ok(Reader { parameters: loader.finish()?, shape, experts, gate, discriminator: None })
    }

    /// [`Self::reader`], with a discriminator between so many `domains`.
    pub fn adversarial_reader(&self, domains: usize) -> Result<Reader> {
        let (mut reader, Config { width, init, .. }) = (self.reader(false)?, &self.config);
        let layers = [("discriminator.hidden", *width), ("discriminator.output", domains)];
        reader.discriminator = Some(
            layers.map(|(name, outputs)| reader.parameters.new_linear(name, *width, outputs, Init::Normal(*init))),
        );
        Ok(reader)
    }
}

fn perceptron<E: Engine>(engine: &mut E, x: &E::Value, [hidden, output]: &[Linear; 2]) -> Result<E::Value> {
    let x = engine.linear(x, hidden, Activation::Relu)?;
    engine.linear(&x, output, Activation::Identity)
}

impl Reader {
    /// The number of weights, less the discriminator's.
    pub fn answering_parameters(&self) -> usize {
        let own = self.parameters.iter().filter(|(_, spec)| !spec.name.starts_with("discriminator."));
        own.map(|(_, spec)| spec.len()).sum()
    }

    pub fn is_mixture(&self) -> bool {
        self.shape.is_some()
    }

    /// The encoder is trained against the discriminator, with `reversal` times its gradient (Ganin et al. 2016).
    pub fn forward<E: Engine>(
        &self,
        engine: &mut E,
        batch: &Batch,
        frozen: Frozen,
        reversal: f32,
    ) -> Result<Read<E::Value>> {
        let blocks = if frozen.experts { usize::MAX } else { frozen.blocks };
        let (mut parts, mut summaries) = (Vec::new(), Vec::new());
        for Expert { encoder, output } in &self.experts {
            let x = encoder.forward(engine, batch, Asked { rows: None, frozen: blocks })?; // [tokens, width]
            engine.freeze(frozen.experts);
            parts.push(engine.linear(&x, output, Activation::Identity)?);
            summaries.push(engine.gather(&x, &encoder.summary_rows(batch), 1)?);
            engine.freeze(false);
        }
        let discriminate = |layers| {
            let summary = engine.scale_gradient(&summaries[0], -reversal)?;
            perceptron(engine, &summary, layers)
        };
        let domains = self.discriminator.as_ref().map(discriminate).transpose()?;

        let gate = match &self.gate {
            _ if !self.is_mixture() => return Ok(Read { scores: parts.remove(0), gate: None, domains }),
            Gate::Average => engine.constant(&vec![0.0; batch.packing.sequences() * parts.len()], parts.len())?,
            Gate::Mlp(layers) => {
                let joined =
                    summaries[1..].iter().try_fold(summaries[0].clone(), |all, next| engine.join(&all, next))?;
                perceptron(engine, &joined, layers)?
            }
            Gate::Encoder(encoder, output) => {
                let summary = encoder.summary(engine, batch, 0)?;
                engine.linear(&summary, output, Activation::Identity)?
            }
        };
        Ok(Read { scores: engine.mix(&gate, &parts, &batch.packing)?, gate: Some(gate), domains })
    }
}
