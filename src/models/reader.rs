//! A model that reads a context for a question's answer: one encoder, or a mixture of experts as in BoBA.

use serde::{Deserialize, Serialize};

use super::architecture::{Encoder, OutputRows};
use super::checkpoint::Loader;
use super::config::Config;
use super::families::AnyEncoder;
use super::head::Head;
use super::input::Batch;
use super::pretrained::Pretrained;
use super::profile::Profile;
use crate::nn::{Activation, Engine, Init, Linear, Parameters};
use crate::system::error::{Error, Result};

/// The key of `config.json` under which a saved mixture has its [`Mixture`].
pub const MIXTURE_KEY: &str = "augstudy_mixture";

/// The kinds of gate. A gate decides how much weight each expert of a mixture gets for an input.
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

/// What a saved mixture must record to be built again.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Mixture {
    experts: usize,
    gate: GateKind,
}

/// The weights that training does not change.
#[derive(Debug, Clone, Copy, Default)]
pub struct Frozen {
    /// Whether every expert is frozen, with its head.
    pub experts: bool,
    /// How many of each expert's first layers are frozen.
    pub blocks: usize,
}

struct Expert {
    encoder: AnyEncoder,
    head: Head,
}

enum Gate {
    Average,
    Mlp([Linear; 2]),
    Encoder(AnyEncoder, Linear),
}

pub struct Reader {
    pub parameters: Parameters,
    /// This is `None` for a reader of one encoder.
    pub(super) mixture: Option<Mixture>,
    profile: &'static Profile,
    experts: Vec<Expert>,
    gate: Gate,
    /// Predicts the input's domain from the first expert's summary token.
    discriminator: Option<[Linear; 2]>,
}

pub struct ReaderOutput<V> {
    /// `[tokens, 2]`: the scores of a start and of an end.
    pub scores: V,
    /// `[sequences, experts]`, before the softmax.
    pub gate: Option<V>,
    /// `[sequences, domains]`.
    pub domains: Option<V>,
}

impl Pretrained {
    /// Whether it was fine-tuned to answer questions.
    pub fn answers_questions(&self) -> bool {
        self.family.heads(&self.config).is_ok_and(|heads| {
            let (loader, name) = (self.loader(), heads.answer.output);
            // Some families give the last layer the same name whatever its task.
            (name != heads.sequence.output || self.config.was_saved_for("ForQuestionAnswering"))
                && ["", "expert0."].iter().any(|scope| loader.has(&format!("{scope}{name}.weight")))
        })
    }

    fn expert(&self, loader: &mut Loader<'_>, trained: bool) -> Result<Expert> {
        let (encoder, layout) = (self.family.encoder(loader, &self.config)?, self.family.heads(&self.config)?.answer);
        Ok(Expert { encoder, head: Head::load(loader, &self.config, &layout, 2, trained) })
    }

    /// The reader that this checkpoint holds. If it has no head for answers and need not be `trained`, that head is new.
    pub fn reader(&self, trained: bool) -> Result<Reader> {
        if let Ok(Mixture { experts: count @ 1..=1000, gate }) = Mixture::deserialize(&self.config.file[MIXTURE_KEY]) {
            return self.assemble(&vec![self; count], gate, true);
        }
        let (mut loader, profile) = (self.loader(), self.profile());
        let experts = vec![self.expert(&mut loader, trained || self.answers_questions())?];
        let parameters = loader.finish()?;
        Ok(Reader { parameters, mixture: None, profile, experts, gate: Gate::Average, discriminator: None })
    }

    /// A mixture of `experts` with a new gate. If the gate is an encoder, it starts from this model's weights.
    pub fn mixture(&self, experts: &[&Self], gate: GateKind) -> Result<Reader> {
        self.assemble(experts, gate, false)
    }

    /// Refuses the model `other`, called `name`, unless it differs from this one only in its weights.
    pub fn check_like(&self, other: &Self, name: &str) -> Result<()> {
        let traits = |model: &Self| (model.settings_digest(), model.config.width, model.tokenizer.digest.clone());
        if traits(self) == traits(other) {
            return Ok(());
        }
        Err(Error::input(format!("{name} has another architecture or vocabulary than the study's model"))
            .help("give the study the model that it was trained from"))
    }

    fn assemble<'a>(&'a self, sources: &[&'a Self], kind: GateKind, trained: bool) -> Result<Reader> {
        let (mut loader, config, count) = (self.loader(), &self.config, sources.len());
        let expert = |(index, source): (usize, &&'a Self)| {
            loader.part(&source.checkpoint, &format!("expert{index}."), |loader| self.expert(loader, true))
        };
        let experts = sources.iter().enumerate().map(expert).collect::<Result<_>>()?;
        let gate = loader.part(&self.checkpoint, "gate.", |loader| {
            let layer = |loader: &mut Loader<'_>, name, sizes| loader.linear_or_new(name, sizes, config.init, trained);
            Ok::<_, Error>(match kind {
                GateKind::Average => Gate::Average,
                GateKind::Mlp => Gate::Mlp([
                    layer(loader, "hidden", (count * config.width, config.width)),
                    layer(loader, "output", (config.width, count)),
                ]),
                GateKind::Encoder => {
                    Gate::Encoder(self.family.encoder(loader, config)?, layer(loader, "output", (config.width, count)))
                }
            })
        })?;
        let (mixture, profile) = (Some(Mixture { experts: count, gate: kind }), self.profile());
        Ok(Reader { parameters: loader.finish()?, mixture, profile, experts, gate, discriminator: None })
    }

    /// [`Self::reader`], with a discriminator that learns to tell this many `domains` apart.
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
    /// The number of weights, without the discriminator's.
    pub fn answering_parameters(&self) -> usize {
        let own = self.parameters.iter().filter(|(_, spec)| !spec.name.starts_with("discriminator."));
        own.map(|(_, spec)| spec.len()).sum()
    }

    pub fn is_mixture(&self) -> bool {
        self.mixture.is_some()
    }

    /// The encoder gets the discriminator's gradient times minus `reversal`, which trains it to hide the domain (Ganin
    /// et al. 2016).
    pub fn forward<E: Engine>(
        &self,
        engine: &mut E,
        batch: &Batch,
        frozen: Frozen,
        reversal: f32,
    ) -> Result<ReaderOutput<E::Value>> {
        let blocks = if frozen.experts { usize::MAX } else { frozen.blocks };
        let (mut parts, mut summaries) = (Vec::new(), Vec::new());
        for Expert { encoder, head } in &self.experts {
            let x = encoder.forward(engine, batch, OutputRows::All, blocks)?; // [tokens, width]
            engine.freeze(frozen.experts);
            parts.push(head.forward(engine, &x)?);
            summaries.push(engine.gather(&x, &self.profile.summary_rows(&batch.packing), 1)?);
            engine.freeze(false);
        }
        let discriminate = |layers| {
            let summary = engine.scale_gradient(&summaries[0], -reversal)?;
            perceptron(engine, &summary, layers)
        };
        let domains = self.discriminator.as_ref().map(discriminate).transpose()?;

        let gate = match &self.gate {
            _ if !self.is_mixture() => return Ok(ReaderOutput { scores: parts.remove(0), gate: None, domains }),
            Gate::Average => engine.constant(&vec![0.0; batch.packing.sequences() * parts.len()], parts.len())?,
            Gate::Mlp(layers) => {
                let joined =
                    summaries[1..].iter().try_fold(summaries[0].clone(), |all, next| engine.join(&all, next))?;
                perceptron(engine, &joined, layers)?
            }
            Gate::Encoder(encoder, output) => {
                let summary = encoder.forward(engine, batch, OutputRows::Summary, 0)?;
                engine.linear(&summary, output, Activation::Identity)?
            }
        };
        Ok(ReaderOutput { scores: engine.mix(&gate, &parts, &batch.packing)?, gate: Some(gate), domains })
    }
}
