//! Replies from a model that runs on this machine.

use super::generator::{Ending, Generator, Keep, Query, Reply};
use super::settings;
use crate::models::decoder::{Completion, Decoder, Prompt, Sampling};
use crate::nn::Device;
use crate::options::MethodSettings;
use crate::stats::random::Stream;
use crate::system::error::Result;
use crate::system::hash;

pub struct Local {
    decoder: Decoder,
    id: String,
    device: Device,
    sampling: Sampling,
}

impl Local {
    pub fn new(settings: &MethodSettings, device: &str) -> Result<Self> {
        let (device, id) = (Device::select(device)?[0], settings::model(settings));
        let decoder = Decoder::load(id)?;
        let own = decoder.chat.sampling;
        let sampling = Sampling {
            temperature: settings.temperature.unwrap_or(own.temperature),
            top_k: settings.top_k.unwrap_or(own.top_k),
            top_p: settings.top_p.unwrap_or(own.top_p),
            repetition_penalty: settings.repetition_penalty.unwrap_or(own.repetition_penalty),
            ..own
        };
        Ok(Self { decoder, id: id.into(), device, sampling })
    }
}

impl Generator for Local {
    fn digest(&self) -> String {
        hash::digest([&self.decoder.digest, &serde_json::json!(self.sampling).to_string()])
    }

    fn state_defaults(&self, settings: &mut MethodSettings) {
        let Sampling { temperature, top_k, top_p, repetition_penalty, .. } = self.sampling;
        (settings.temperature, settings.top_k) = (Some(temperature), Some(top_k));
        (settings.top_p, settings.repetition_penalty) = (Some(top_p), Some(repetition_penalty));
    }

    fn name(&self) -> String {
        format!("{} on {}", self.id, self.device)
    }

    fn prompt_tokens(&self, prompt: &str) -> Result<usize> {
        Ok(self.decoder.chat.encode(prompt)?.len())
    }

    fn generate(&self, queries: &[Query], keep: Keep<'_>) -> Result<()> {
        let (mut fitting, mut prompts) = (Vec::new(), Vec::new());
        for query in queries {
            let tokens = self.decoder.chat.encode(&query.prompt)?;
            let max_new_tokens = query.max_tokens.min(self.decoder.context().saturating_sub(tokens.len()));
            if max_new_tokens == 0 {
                keep(query, Reply::none(Ending::PromptTooLong))?;
                continue;
            }
            let rng = Stream::new(query.seed.into()).rng();
            prompts.push(Prompt { tokens, max_new_tokens, sampling: self.sampling, rng });
            fitting.push(query);
        }
        self.decoder.complete(&prompts, self.device, |place, Completion { tokens, is_cut_off }| {
            let reply = Reply {
                text: self.decoder.chat.decode(&tokens)?,
                ending: if is_cut_off { Ending::CutOff } else { Ending::Finished },
                prompt_tokens: prompts[place].tokens.len(),
                reply_tokens: tokens.len(),
            };
            keep(fitting[place], reply)
        })
    }
}
