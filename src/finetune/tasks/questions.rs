//! Extractive question answering: the span of a context that answers a question.

use std::path::Path;
use std::sync::Arc;

use super::decode::{Answer, Scored, decode};
use super::windows::{Window, windows};
use crate::data::Example;
use crate::finetune::batches::Order;
use crate::finetune::task::{Item, Task};
use crate::models::{Batch, Frozen, Model, Pairs, Pretrained, Reader, Tokens};
use crate::nn::{Engine, GoldSpan, Parameters, Spans, Targets, softmax};
use crate::study::{Answering, Config};
use crate::system::error::{Error, Result};
use crate::train::Target;

#[derive(Clone)]
pub struct Questions {
    reader: Arc<Reader>,
    pairs: Arc<Pairs>,
    answering: Answering,
    frozen: Frozen,
    /// The weights of the penalty on long answers and of the domain discriminator, in the loss.
    length_loss: f32,
    adversary: f32,
}

pub fn pretrained(model: &Model) -> Result<&Pretrained> {
    model
        .pretrained()
        .ok_or_else(|| Error::input("the LSTM and the CNN cannot answer questions").help("choose a pretrained model"))
}

impl Questions {
    /// `reader` takes the tokens of `model`.
    pub fn of(model: &Model, reader: Reader, answering: Answering) -> Result<Self> {
        let (reader, pairs) = (Arc::new(reader), Arc::new(pretrained(model)?.pairs()?));
        Ok(Self { reader, pairs, answering, frozen: Frozen::default(), length_loss: 0.0, adversary: 0.0 })
    }
}

impl Task for Questions {
    type Input = Window;
    type Output = Scored;
    type Prediction = Answer;

    const ORDER: Order = Order::Permuted;
    // A few windows keep the activations near a CPU's caches.
    const CPU_MICRO_BATCH: Option<usize> = Some(4);

    fn new(model: &Model, _: &[String], answering: Answering) -> Result<Self> {
        Self::of(model, pretrained(model)?.reader(false)?, answering)
    }

    fn fine_tuned(model: &Model, answering: Answering) -> Result<Self> {
        Self::of(model, pretrained(model)?.reader(true)?, answering)
    }

    fn parameters(&self) -> &Parameters {
        &self.reader.parameters
    }

    fn inputs(&self, _: &Model, examples: &[&Example], for_training: bool) -> Result<Vec<Vec<Window>>> {
        let mut all = Vec::new();
        // The tokens' places in the context take more memory than the tokens, so they are dropped as we go.
        for examples in examples.chunks(1000) {
            let mut part = windows(&self.pairs, examples.iter().copied(), self.answering.overlap)?;
            part.iter_mut().flatten().filter(|_| for_training).for_each(|window| window.bytes = Vec::new());
            all.extend(part);
        }
        Ok(all)
    }

    fn tokens(window: &Window) -> &Tokens {
        &window.tokens
    }

    fn adapted(&self, _: &[Item<'_, Window>], config: &Config) -> Self {
        let setting = |name: &str| config.get(name).unwrap_or(0.0);
        Self {
            frozen: Frozen { experts: setting("frozen_experts") > 0.0, blocks: setting("frozen_blocks") as usize },
            length_loss: setting("length_loss") as f32,
            adversary: setting("adversary") as f32,
            ..self.clone()
        }
    }

    fn add_loss(&self, engine: &mut impl Engine, part: &[Item<'_, Window>], batch: &[Item<'_, Window>]) -> Result<()> {
        let weight = (batch.len() as f32).recip();
        let batch = Batch::new(part.iter().map(|item| &item.input.tokens));
        let read = self.reader.forward(engine, &batch, self.frozen, self.adversary)?;
        let gold = part.iter().map(|Item { input: window, .. }| match window.answer {
            Some((start, end)) => GoldSpan { start, end, length_penalty: self.length_loss },
            None => GoldSpan { start: window.no_answer, end: window.no_answer, length_penalty: 0.0 },
        });
        let spans = Spans { packing: batch.packing, gold: gold.collect(), longest: self.answering.max_answer };
        engine.add_loss(&read.scores, &Targets::Spans(spans), weight)?;
        let domains = Targets::Classes(part.iter().map(|item| item.domain).collect());
        read.domains.map_or(Ok(()), |scores| engine.add_loss(&scores, &domains, weight))
    }

    fn outputs(&self, engine: &mut impl Engine, windows: &[&Window]) -> Result<Option<Vec<Scored>>> {
        let batch = Batch::new(windows.iter().map(|window| &window.tokens));
        let read = self.reader.forward(engine, &batch, Frozen::default(), 0.0)?;
        let scores = engine.read(&read.scores)?;
        let gate = read.gate.map(|gate| engine.read(&gate)).transpose()?.unwrap_or_default();
        let experts = gate.len() / windows.len();
        let scored = batch.packing.spans().enumerate().map(|(nth, rows)| Scored {
            scores: scores[2 * rows.start..2 * rows.end].into(),
            gate: softmax(gate[nth * experts..][..experts].iter().copied()),
        });
        Ok(scores.iter().all(|score| score.is_finite()).then(|| scored.collect()))
    }

    fn predict(&self, example: &Example, windows: &[Window], scored: &[Scored]) -> Answer {
        decode(example.context(), windows, scored, &self.answering)
    }

    fn target(example: &Example, Answer { span, .. }: Answer) -> Target {
        Target::Answer { start: Some(span.start), text: example.context()[span].into() }
    }

    fn export(&self, model: &Model, engine: &impl Engine, folder: &Path) -> Result<()> {
        pretrained(model)?.export(&self.reader, engine, serde_json::json!(self.answering), folder)
    }
}
