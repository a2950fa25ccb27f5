//! A reader with weights of its own: trained a step at a time, so that it can be saved between any two.

use std::path::Path;

use candle_core::Tensor;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::decode::{Answer, Scored, decode};
use super::fit::by_length;
use super::{AnyEngine, EngineKind, Fit, Recipe, Window, with_engine};
use crate::data::Example;
use crate::models::{Batch, Frozen, Pretrained, Reader, save_tensors};
use crate::nn::{Device, Engine, GoldSpan, Pass, Spans, Targets, softmax};
use crate::stats::random::Stream;
use crate::study::{Answering, Config, Precision};
use crate::system::error::{Error, Result};

/// A CPU's windows at a time, unless `micro_batch` is set. A few keep the activations near its caches.
const CPU_MICRO_BATCH: usize = 4;
/// Reading the loss waits for a GPU, so its own kernels are asked only after so many steps, and after each epoch.
const GPU_STEPS_UNREAD: usize = 50;

/// What a reader is trained on, and how.
pub struct Course<'a> {
    /// Each with the number of its domain.
    windows: Vec<(&'a Window, u32)>,
    pub recipe: Recipe,
    frozen: Frozen,
    length_loss: f32,
    adversary: f32,
    max_answer: usize,
    /// The epoch that `windows` were last shuffled for, and their order in it.
    order: Option<(usize, Vec<usize>)>,
}

impl<'a> Course<'a> {
    pub fn new(windows: Vec<(&'a Window, u32)>, recipe: Recipe, config: &Config, answering: &Answering) -> Self {
        let setting = |name: &str| config.get(name).unwrap_or(0.0);
        Self {
            windows,
            recipe,
            frozen: Frozen { experts: setting("frozen_experts") > 0.0, blocks: setting("frozen_blocks") as usize },
            length_loss: setting("length_loss") as f32,
            adversary: setting("adversary") as f32,
            max_answer: answering.max_answer,
            order: None,
        }
    }

    fn batches(&self) -> usize {
        self.windows.len().div_ceil(self.recipe.training.batch_size)
    }

    pub fn is_over(&self, fit: &Fit) -> bool {
        fit.diverged || fit.steps >= self.batches() * self.recipe.epochs
    }

    /// Whether the last step was the last of an epoch.
    pub fn ends_epoch(&self, fit: &Fit) -> bool {
        !fit.diverged && fit.steps.is_multiple_of(self.batches())
    }

    fn batch(&mut self, step: usize, stream: &Stream) -> Vec<(&'a Window, u32)> {
        let (epoch, nth) = (step / self.batches(), step % self.batches());
        self.order.take_if(|(shuffled, _)| *shuffled != epoch);
        let shuffle = || (epoch, stream.child("order").child(epoch).rng().permutation(self.windows.len()));
        let (_, order) = self.order.get_or_insert_with(shuffle);
        let size = self.recipe.training.batch_size;
        order.iter().skip(nth * size).take(size).map(|&index| self.windows[index]).collect()
    }

    fn learn(&self, engine: &mut impl Engine, reader: &Reader, part: &[(&Window, u32)], weight: f32) -> Result<()> {
        let batch = Batch::new(part.iter().map(|(window, _)| &window.tokens));
        let read = reader.forward(engine, &batch, self.frozen, self.adversary)?;
        let gold = |(window, _): &(&Window, u32)| match window.answer {
            Some((start, end)) => GoldSpan { start, end, length_penalty: self.length_loss },
            None => GoldSpan { start: window.no_answer, end: window.no_answer, length_penalty: 0.0 },
        };
        let spans = Spans { packing: batch.packing, gold: part.iter().map(gold).collect(), longest: self.max_answer };
        engine.add_loss(&read.scores, &Targets::Spans(spans), weight)?;
        if let Some(domains) = &read.domains {
            engine.add_loss(domains, &Targets::Classes(part.iter().map(|(_, domain)| *domain).collect()), weight)?;
        }
        engine.backward()
    }
}

pub struct Answerer<'a> {
    reader: &'a Reader,
    engine: AnyEngine,
    stream: Stream,
    /// The loss is read once in so many steps.
    steps_unread: usize,
}

impl<'a> Answerer<'a> {
    /// `stream` decides the new weights, the order of the windows, and dropout.
    pub fn new(reader: &'a Reader, device: Device, precision: Precision, stream: Stream) -> Result<Self> {
        let kind = EngineKind::choose(&reader.parameters, device, precision)?;
        let engine = AnyEngine::new(kind, &reader.parameters, device, precision, &stream)?;
        let steps_unread = if device != Device::Cpu && kind == EngineKind::Fused { GPU_STEPS_UNREAD } else { 1 };
        Ok(Self { reader, engine, stream, steps_unread })
    }

    /// Takes the step after those of `fit`. The last of its curve is the epoch's loss so far.
    pub fn step(&mut self, course: &mut Course<'_>, fit: &mut Fit) -> Result<()> {
        let (batch, batches) = (course.batch(fit.steps, &self.stream), course.batches());
        let (recipe, mut masks) = (&course.recipe, self.stream.child("dropout").child(fit.steps).rng());
        let usual = if matches!(self.engine, AnyEngine::Fused(_)) { CPU_MICRO_BATCH } else { batch.len() };
        let at_once = recipe.training.micro_batch.unwrap_or(usual);
        let reads_loss = [self.steps_unread, batches].iter().any(|&period| (fit.steps + 1).is_multiple_of(period));
        let loss = with_engine!(&mut self.engine, engine => {
            for part in batch.chunks(at_once) {
                engine.begin(Pass::Train { dropout: recipe.dropout as f32, key: masks.bits() })?;
                course.learn(engine, self.reader, part, (batch.len() as f32).recip())?;
            }
            engine.step(&recipe.update(fit.steps, batches * recipe.epochs))?;
            if reads_loss { engine.take_loss()? } else { 0.0 }
        });
        let share = (loss / batches as f64) as f32;
        fit.diverged = !share.is_finite();
        fit.curve.resize(fit.steps / batches + usize::from(!fit.diverged), 0.0);
        if let Some(so_far) = fit.curve.last_mut().filter(|_| !fit.diverged) {
            *so_far += share;
        }
        (fit.steps, fit.micro_batch) = (fit.steps + 1, recipe.training.micro_batch);
        Ok(())
    }

    /// Trains to the end.
    pub fn fit(&mut self, course: &mut Course<'_>) -> Result<Fit> {
        let mut fit = Fit::default();
        while !course.is_over(&fit) {
            self.step(course, &mut fit)?;
        }
        Ok(fit)
    }

    /// An answer for each of `examples`, from its `windows`; `None` if any score is not a number.
    pub fn answer(
        &mut self,
        examples: &[Example],
        windows: &[Vec<Window>],
        answering: &Answering,
    ) -> Result<Option<Vec<Answer>>> {
        let all: Vec<&Window> = windows.iter().flatten().collect();
        let mut scored = vec![Scored::default(); all.len()];
        let lengths: Vec<usize> = all.iter().map(|window| window.tokens.ids.len()).collect();
        for indices in with_engine!(&self.engine, engine => by_length(engine, &lengths)) {
            let batch = Batch::new(indices.iter().map(|&index| &all[index].tokens));
            let (scores, gate) = with_engine!(&mut self.engine, engine => {
                engine.begin(Pass::Evaluate)?;
                let read = self.reader.forward(engine, &batch, Frozen::default(), 0.0)?;
                (engine.read(&read.scores)?, read.gate.map(|gate| engine.read(&gate)).transpose()?.unwrap_or_default())
            });
            if !scores.iter().all(|score| score.is_finite()) {
                return Ok(None);
            }
            let experts = gate.len() / indices.len();
            for (nth, (&index, rows)) in indices.iter().zip(batch.packing.spans()).enumerate() {
                let gate = softmax(gate[nth * experts..][..experts].iter().copied());
                scored[index] = Scored { scores: scores[2 * rows.start..2 * rows.end].into(), gate };
            }
        }
        let mut rest = &scored[..];
        let answer = |(example, windows): (&Example, &Vec<Window>)| {
            let own;
            (own, rest) = rest.split_at(windows.len());
            decode(example.context(), windows, own, answering)
        };
        Ok(Some(examples.iter().zip(windows).map(answer).collect()))
    }

    /// `model` gives the architecture and the tokenizer.
    pub fn export(&self, model: &Pretrained, answering: &Answering, folder: &Path) -> Result<()> {
        with_engine!(&self.engine, engine => model.export(self.reader, engine, serde_json::json!(answering), folder))
    }

    /// Saves the weights and the optimiser, together with the caller's `progress`.
    pub fn save(&self, progress: &impl Serialize, path: &Path) -> Result<()> {
        let mut tensors = with_engine!(&self.engine, engine => engine.snapshot())?;
        let progress = serde_json::to_vec(progress).map_err(|error| Error::writing(path, error))?;
        tensors.insert(self.progress_key(), Tensor::new(progress, &candle_core::Device::Cpu)?);
        save_tensors(&tensors, path)
    }

    /// Goes on from what [`Self::save`] wrote, if it is there, is of this engine, and its progress `applies`.
    pub fn resume<T: DeserializeOwned>(&mut self, path: &Path, applies: impl FnOnce(&T) -> bool) -> Result<Option<T>> {
        let tensors = candle_core::safetensors::load(path, &candle_core::Device::Cpu).unwrap_or_default();
        let bytes = tensors.get(&self.progress_key()).and_then(|progress| progress.to_vec1().ok());
        let Some(progress) = bytes.and_then(|bytes| serde_json::from_slice(&bytes).ok()).filter(applies) else {
            return Ok(None);
        };
        with_engine!(&mut self.engine, engine => engine.restore(&tensors)).map(|()| Some(progress))
    }

    fn progress_key(&self) -> String {
        format!("progress.{}", self.engine.name())
    }
}
