//! The training and scoring of a trial whose examples are questions.

use super::prepare::{Data, Setting};
use super::trial::{HeldOut, Rows};
use crate::data::Example;
use crate::models::{Model, Pairs, Pretrained, Reader};
use crate::nn::Device;
use crate::results::Trial;
use crate::results::answers::Answered;
use crate::stats::mean;
use crate::study::{Answering, Metric, TrialKey};
use crate::system::error::{Error, Result};
use crate::train::{Answer, Answerer, Course, Fit, Window, windows};

pub struct AnswerTask {
    pub reader: Reader,
    pairs: Pairs,
    pub answering: Answering,
    /// Each example's windows.
    pub train: Vec<Vec<Window>>,
    /// In the order of the split's held-out parts.
    pub held_out: Vec<Vec<Vec<Window>>>,
}

pub fn pretrained(model: &Model) -> Result<&Pretrained> {
    model
        .pretrained()
        .ok_or_else(|| Error::input("the LSTM and the CNN cannot answer questions").help("choose a pretrained model"))
}

/// A model that has diverged gives no `answers`, and is judged as one that always says that there is none.
pub fn judged(examples: &[Example], answers: Option<&[Answer]>) -> Vec<Answered> {
    let judge = |(nth, example): (usize, &Example)| {
        let span = answers.map_or(0..0, |answers| answers[nth].span.clone());
        Answered::new(example, Some(&example.context()[span.clone()]), span)
    };
    examples.iter().enumerate().map(judge).collect()
}

/// Each answer's score.
pub fn points(answered: &[Answered], metric: Metric) -> Vec<f64> {
    let of = |one: &Answered| if metric == Metric::F1 { one.judgement.f1 } else { one.judgement.kind.exact_match() };
    answered.iter().map(of).collect()
}

impl AnswerTask {
    pub fn new(model: &Model, Data { split, .. }: &Data, answering: Answering) -> Result<Self> {
        let model = pretrained(model)?;
        let (reader, pairs) = (model.reader(false)?, model.pairs()?);
        let held_out =
            split.held_out().map(|part| windows(&pairs, &part.examples, answering.overlap)).collect::<Result<_>>()?;
        let mut task = Self { reader, pairs, answering, train: Vec::new(), held_out };
        task.train = task.training_windows(&split.train.examples)?;
        Ok(task)
    }

    /// Without their places in the context, which only decoding needs.
    pub fn training_windows<'a>(&self, examples: impl IntoIterator<Item = &'a Example>) -> Result<Vec<Vec<Window>>> {
        let mut all = Vec::new();
        for examples in examples.into_iter().collect::<Vec<_>>().chunks(1000) {
            let mut part = windows(&self.pairs, examples.iter().copied(), self.answering.overlap)?;
            part.iter_mut().flatten().for_each(|window| window.bytes = Vec::new());
            all.extend(part);
        }
        Ok(all)
    }

    /// The windows of a sample, and then those `added`.
    pub fn course<'a>(&'a self, sample: &[usize], added: &'a [Vec<Window>], domain: u32) -> Vec<(&'a Window, u32)> {
        sample.iter().map(|&place| &self.train[place]).chain(added).flatten().map(|window| (window, domain)).collect()
    }

    pub fn fit(
        &self,
        setting: &Setting<'_>,
        key: &TrialKey,
        rows: &Rows,
        device: Device,
    ) -> Result<(Answerer<'_>, Fit)> {
        let (added, config) = (self.training_windows(rows.added.iter().map(|row| &row.example))?, setting.config(key));
        setting.recipe(key).within_memory(|recipe| {
            let mut answerer = Answerer::new(&self.reader, device, recipe.training.precision, setting.stream(key))?;
            let mut course =
                Course::new(self.course(&rows.sample, &added, 0), recipe.clone(), &config, &self.answering);
            answerer.fit(&mut course).map(|fit| (answerer, fit))
        })
    }

    pub fn train_and_score(
        &self,
        setting: &Setting<'_>,
        trial: &mut Trial,
        rows: &Rows,
        device: Device,
    ) -> Result<Fit> {
        let (mut answerer, fit) = self.fit(setting, &trial.key, rows, device)?;
        let parts = setting.held_out(&trial.key);
        let answer = |part: &HeldOut<'_>| match fit.diverged {
            true => Ok(None),
            false => answerer.answer(part.examples, &self.held_out[part.place], &self.answering),
        };
        let answers: Option<Vec<Vec<Answer>>> = parts.iter().map(answer).collect::<Result<_>>()?;
        for (nth, part) in parts.iter().enumerate() {
            let answered = judged(part.examples, answers.as_ref().map(|answers| &answers[nth][..]));
            for &metric in setting.data.dataset.task.metrics() {
                part.record(trial, metric, mean(&points(&answered, metric)));
            }
            let own = points(&answered, setting.data.setup.metric).into_iter().map(|score| score as f32);
            trial.predictions.push((part.name(), own.collect()));
            Answered::store(&answered, &part.name(), trial);
        }
        Ok(Fit { diverged: answers.is_none(), ..fit })
    }
}
