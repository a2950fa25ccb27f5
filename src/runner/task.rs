//! A model made ready for one dataset: its head, the dataset's texts as its tokens, and how much work they are.

use std::collections::HashSet;

use super::answers::AnswerTask;
use super::labels::LabelTask;
use super::prepare::Data;
use crate::models::{Model, Tokens};
use crate::nn::Parameters;
use crate::study::{Answering, TaskKind};
use crate::system::error::Result;

pub struct Task {
    pub work: Work,
    pub size: Size,
}

pub enum Work {
    Labels(Box<LabelTask>),
    Answers(Box<AnswerTask>),
}

pub struct Size {
    pub parameters: usize,
    /// Those that every token is multiplied by.
    pub dense: usize,
    /// Of the training examples: the model's inputs, their tokens, how many of those differ, and the inputs cut short.
    pub inputs: usize,
    pub tokens: usize,
    pub words: usize,
    pub truncated: usize,
    pub held_out_tokens: usize,
}

impl Size {
    fn of<'a>(parameters: &Parameters, train: Vec<&'a Tokens>, held_out: impl Iterator<Item = &'a Tokens>) -> Self {
        Self {
            parameters: parameters.count(),
            dense: parameters.dense_count(),
            inputs: train.len(),
            tokens: train.iter().map(|tokens| tokens.ids.len()).sum(),
            words: train.iter().flat_map(|tokens| &tokens.ids).collect::<HashSet<_>>().len(),
            truncated: train.iter().filter(|tokens| tokens.truncated).count(),
            held_out_tokens: held_out.map(|tokens| tokens.ids.len()).sum(),
        }
    }
}

impl Task {
    pub fn new(model: &Model, data: &Data, answering: Answering) -> Result<Self> {
        Ok(if data.dataset.task == TaskKind::Qa {
            let task = AnswerTask::new(model, data, answering)?;
            let train = task.train.iter().flatten().map(|window| &window.tokens).collect();
            let held_out = task.held_out.iter().flatten().flatten().map(|window| &window.tokens);
            Self { size: Size::of(&task.reader.parameters, train, held_out), work: Work::Answers(Box::new(task)) }
        } else {
            let task = LabelTask::new(model, data)?;
            let size =
                Size::of(&task.classifier.parameters, task.train.iter().collect(), task.held_out.iter().flatten());
            Self { size, work: Work::Labels(Box::new(task)) }
        })
    }
}
