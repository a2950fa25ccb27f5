//! A dataset as the inputs of one model. [`Encoded`] hides which task it is, so nothing after this asks.

use std::any::Any;
use std::collections::HashSet;
use std::path::Path;
use std::time::{Duration, Instant};

use super::checkpoint::{Checkpoint, TrainingState};
use super::data::{Data, HeldOut, Rows};
use super::worker::Worker;
use crate::data::Example;
use crate::models::Model;
use crate::nn::Device;
use crate::stats::random::Stream;
use crate::study::{Answering, Config, Metric, Precision, TaskKind};
use crate::system::error::Result;
use crate::train::tasks::{Labels, MultiLabel, Questions, Tagging};
use crate::train::{Item, Judged, Learner, Length, Order, Recipe, Task, start};

pub fn encode(model: &Model, data: &Data, answering: Answering) -> Result<Box<dyn Encoded>> {
    Ok(match data.dataset.task {
        TaskKind::Qa => Box::new(Encoding::<Questions>::new(model, data, answering)?),
        TaskKind::MultiLabel => Box::new(Encoding::<MultiLabel>::new(model, data, answering)?),
        TaskKind::Tagging => Box::new(Encoding::<Tagging>::new(model, data, answering)?),
        _ => Box::new(Encoding::<Labels>::new(model, data, answering)?),
    })
}

pub trait Encoded: Any + Send + Sync {
    fn size(&self) -> &Size;

    fn train<'a>(
        &'a self,
        model: &'a Model,
        request: &TrainingRequest<'_>,
    ) -> Result<(Box<dyn Trained + 'a>, TrainingState)>;

    /// A model that was fine-tuned on this dataset and saved.
    fn open<'a>(&'a self, saved: &'a Model, device: Device, precision: Precision) -> Result<Box<dyn Trained + 'a>>;

    /// How a model that has learnt nothing from `sample` does on `examples`.
    fn judge_constant(&self, sample: &[&Example], examples: &[&Example], metric: Metric) -> Judged;

    /// The seconds that training takes for each multiply-add, by a short trial.
    fn time(&self, recipe: &Recipe, config: &Config, device: Device) -> Result<f64>;
}

/// Each method that judges gives `None` if the model's outputs are not numbers.
pub trait Trained {
    fn judge(&mut self, part: &HeldOut<'_>, metric: Metric) -> Result<Option<Judged>>;

    /// For examples that have yet to be tokenised.
    fn judge_new(&mut self, examples: &[&Example], metric: Metric) -> Result<Option<Judged>>;

    fn export(&self, folder: &Path) -> Result<()>;
}

/// Everything that one trial's training depends on.
pub struct TrainingRequest<'a> {
    pub rows: &'a Rows,
    pub config: &'a Config,
    pub recipe: Recipe,
    /// To train as [`Order::Paired`] says, that order's `weighs_rows`.
    pub paired: Option<bool>,
    pub stream: Stream,
    pub checkpoint: &'a Checkpoint,
    /// Of all the above.
    pub digest: &'a str,
    pub worker: Worker<'a>,
}

pub struct Size {
    pub parameters: usize,
    /// The parameters that every token is multiplied by.
    pub dense: usize,
    /// Of the training examples: the model's inputs, their tokens, how many of those differ, and the inputs cut short.
    pub inputs: usize,
    pub tokens: usize,
    pub words: usize,
    pub truncated: usize,
    /// Of each held-out part.
    pub held_out_tokens: Vec<usize>,
    pub cpu_micro_batch: Option<usize>,
}

/// The inputs of each of some examples.
type Inputs<T> = Vec<Vec<<T as Task>::Input>>;

pub struct Encoding<T: Task> {
    pub task: T,
    answering: Answering,
    train: Inputs<T>,
    /// In the order of the split's held-out parts.
    held_out: Vec<Inputs<T>>,
    pub size: Size,
}

impl<T: Task> Encoding<T> {
    fn new(model: &Model, Data { dataset, split, .. }: &Data, answering: Answering) -> Result<Self> {
        let task = T::new(model, &dataset.classes, answering)?;
        let inputs =
            |examples: &[Example], is_train| task.inputs(model, &examples.iter().collect::<Vec<_>>(), is_train);
        let train = inputs(&split.train.examples, true)?;
        let held_out: Vec<Inputs<T>> =
            split.held_out().map(|part| inputs(&part.examples, false)).collect::<Result<_>>()?;
        let count_tokens = |inputs: &Inputs<T>| inputs.iter().flatten().map(|input| T::tokens(input).ids.len()).sum();
        let tokens = || train.iter().flatten().map(T::tokens);
        let size = Size {
            parameters: task.parameters().count(),
            dense: task.parameters().dense_count(),
            inputs: tokens().count(),
            tokens: count_tokens(&train),
            words: tokens().flat_map(|tokens| &tokens.ids).collect::<HashSet<_>>().len(),
            truncated: tokens().filter(|tokens| tokens.truncated).count(),
            held_out_tokens: held_out.iter().map(count_tokens).collect(),
            cpu_micro_batch: T::CPU_MICRO_BATCH,
        };
        Ok(Self { task, answering, train, held_out, size })
    }

    pub fn added_inputs(&self, model: &Model, rows: &Rows) -> Result<Inputs<T>> {
        self.task.inputs(model, &rows.added.iter().map(|row| &row.example).collect::<Vec<_>>(), true)
    }

    /// The inputs of the sample, and then those `added`.
    pub fn items<'a>(&'a self, rows: &Rows, added: &'a Inputs<T>, domain: u32) -> Vec<Item<'a, T::Input>> {
        let all = rows.sample.iter().map(|&place| &self.train[place]).chain(added).flatten();
        all.map(|input| Item { input, domain }).collect()
    }

    /// For each of those items, the index of the sample's item that it stands in for.
    fn originals(&self, rows: &Rows, added: &Inputs<T>) -> Vec<usize> {
        let mut starts = vec![0];
        rows.sample.iter().for_each(|&place| starts.push(starts[starts.len() - 1] + self.train[place].len()));
        let mut originals: Vec<usize> = (0..starts[rows.sample.len()]).collect();
        for (row, inputs) in rows.added.iter().zip(added) {
            let (first, end) = (starts[row.source], starts[row.source + 1]);
            originals.extend((first..first + inputs.len()).map(|index| index.min(end - 1)));
        }
        originals
    }

    pub fn predict(&self, learner: &mut Learner<T>, part: &HeldOut<'_>) -> Result<Option<Vec<T::Prediction>>> {
        let all = &self.held_out[part.place];
        match part.fold {
            Some(fold) => learner.predict(&part.examples, &fold.iter().map(|&place| &all[place]).collect::<Vec<_>>()),
            None => learner.predict(&part.examples, all),
        }
    }
}

impl<T: Task> Encoded for Encoding<T> {
    fn size(&self) -> &Size {
        &self.size
    }

    fn train<'a>(
        &'a self,
        model: &'a Model,
        request: &TrainingRequest<'_>,
    ) -> Result<(Box<dyn Trained + 'a>, TrainingState)> {
        let TrainingRequest { rows, config, paired, stream, checkpoint, worker, .. } = *request;
        let added = self.added_inputs(model, rows)?;
        let items = self.items(rows, &added, 0);
        let order = paired
            .map_or(T::ORDER, |weighs_rows| Order::Paired { originals: self.originals(rows, &added), weighs_rows });
        let labelled = &items[..items.len() - added.iter().map(Vec::len).sum::<usize>()];
        let (mut task, calibrates) = (self.task.adapted(&items, config), request.recipe.training.calibrates);
        if calibrates {
            task.start_from_priors(labelled);
        }
        request.recipe.clone().within_memory(|recipe| {
            let mut learner = start(task.clone(), worker.device, recipe.training.precision, stream)?;
            let fresh = TrainingState { digest: request.digest.into(), ..TrainingState::default() };
            let state = checkpoint.train(&mut learner, (&items, &order), recipe, (fresh, worker), |_, _| Ok(()))?;
            if calibrates && T::HAS_THRESHOLD {
                learner.fit_threshold(labelled)?;
            }
            Ok((Box::new(FineTuned { encoding: self, model, learner }) as Box<dyn Trained>, state))
        })
    }

    fn open<'a>(&'a self, model: &'a Model, device: Device, precision: Precision) -> Result<Box<dyn Trained + 'a>> {
        let learner = start(self.task.reopened(model, self.answering)?, device, precision, Stream::new(0))?;
        Ok(Box::new(FineTuned { encoding: self, model, learner }))
    }

    fn judge_constant(&self, sample: &[&Example], examples: &[&Example], metric: Metric) -> Judged {
        self.task.judge(examples, &vec![T::constant(sample); examples.len()], metric)
    }

    /// Trains on ever more inputs, and times the last of those runs. The earlier ones warm the device up.
    fn time(&self, recipe: &Recipe, config: &Config, device: Device) -> Result<f64> {
        let (recipe, batch_size) = (Recipe { length: Length::Epochs(1), ..recipe.clone() }, recipe.training.batch_size);
        let all: Vec<_> = self.train.iter().flatten().map(|input| Item { input, domain: 0 }).collect();
        let mut learner = start(self.task.adapted(&all, config), device, recipe.training.precision, Stream::new(0))?;
        // A GPU first has to load its kernels and record its graphs.
        let (mut count, enough) = (batch_size.min(8), if device == Device::Cpu { batch_size } else { 64 * batch_size });
        loop {
            let (items, started) = (all.iter().copied().cycle().take(count).collect::<Vec<_>>(), Instant::now());
            learner.fit(&items, &recipe)?;
            if count >= enough && started.elapsed() > Duration::from_millis(200) {
                let tokens: usize = items.iter().map(|item| T::tokens(item.input).ids.len()).sum();
                return Ok(started.elapsed().as_secs_f64() / (3 * tokens * self.size.dense) as f64);
            }
            count = (2 * count).max(batch_size);
        }
    }
}

struct FineTuned<'a, T: Task> {
    encoding: &'a Encoding<T>,
    model: &'a Model,
    learner: Learner<T>,
}

impl<T: Task> Trained for FineTuned<'_, T> {
    fn judge(&mut self, part: &HeldOut<'_>, metric: Metric) -> Result<Option<Judged>> {
        let predictions = self.encoding.predict(&mut self.learner, part)?;
        Ok(predictions.map(|predictions| self.learner.task.judge(&part.examples, &predictions, metric)))
    }

    fn judge_new(&mut self, examples: &[&Example], metric: Metric) -> Result<Option<Judged>> {
        let inputs = self.learner.task.inputs(self.model, examples, false)?;
        let predictions = self.learner.predict(examples, &inputs)?;
        Ok(predictions.map(|predictions| self.learner.task.judge(examples, &predictions, metric)))
    }

    fn export(&self, folder: &Path) -> Result<()> {
        self.learner.export(self.model, folder)
    }
}
