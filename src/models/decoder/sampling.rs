//! Chooses each token from a model's logits, with the settings and in the order of `transformers`.

use std::collections::HashSet;

use serde::Serialize;
use serde_json::Value;

use crate::stats::random::Rng;

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct Sampling {
    /// Divides the positive logits, and multiplies the negative ones, of the tokens that are already in the text.
    pub repetition_penalty: f64,
    /// At zero, each step takes the likeliest token.
    pub temperature: f64,
    /// Only so many of the likeliest tokens can be drawn. Zero means all.
    pub top_k: usize,
    /// Of those, only the fewest that have this probability together.
    pub top_p: f64,
    /// And none whose probability is less than this share of the likeliest's.
    pub min_p: f64,
}

impl Sampling {
    /// As a model's `generation_config.json` says. One that says nothing of sampling is sampled all the same, because
    /// an example would otherwise get the same reply every time.
    pub fn of(config: &Value) -> Self {
        let number = |key: &str, default: f64| config[key].as_f64().unwrap_or(default);
        Self {
            repetition_penalty: number("repetition_penalty", 1.0),
            temperature: if config["do_sample"] == false { 0.0 } else { number("temperature", 1.0) },
            top_k: number("top_k", 50.0) as usize,
            top_p: number("top_p", 1.0),
            min_p: number("min_p", 0.0),
        }
    }

    /// The tokens that may follow `text`, the likeliest first, each with its probability.
    fn candidates(&self, logits: &[f32], text: impl Iterator<Item = u32>) -> Vec<(u32, f64)> {
        let mut tokens: Vec<(u32, f64)> = (0..).zip(logits.iter().map(|&logit| f64::from(logit))).collect();
        for token in text.collect::<HashSet<_>>() {
            let logit = &mut tokens[token as usize].1;
            *logit *= if *logit < 0.0 { self.repetition_penalty } else { self.repetition_penalty.recip() };
        }
        let likeliest_first = |a: &(u32, f64), b: &(u32, f64)| b.1.total_cmp(&a.1).then(a.0.cmp(&b.0));
        let count = if self.temperature <= 0.0 { 1 } else { self.top_k };
        if (1..tokens.len()).contains(&count) {
            tokens.select_nth_unstable_by(count, likeliest_first);
            tokens.truncate(count);
        }
        tokens.sort_unstable_by(likeliest_first);

        let (top, temperature) = (tokens[0].1, self.temperature.max(f64::MIN_POSITIVE));
        tokens.iter_mut().for_each(|(_, weight)| *weight = ((*weight - top) / temperature).exp());
        let total = |tokens: &[(u32, f64)]| tokens.iter().map(|(_, weight)| weight).sum::<f64>();
        let mut wanted = self.top_p * total(&tokens);
        let kept = tokens.iter().take_while(|(_, weight)| {
            let is_needed = wanted > 0.0;
            wanted -= weight;
            is_needed && *weight >= self.min_p
        });
        tokens.truncate(kept.count().max(1));
        let sum = total(&tokens);
        tokens.into_iter().map(|(token, weight)| (token, weight / sum)).collect()
    }

    /// `text` is the prompt and what has been written since. It is `None` if the logits are not numbers.
    pub fn draw(&self, logits: &[f32], text: impl Iterator<Item = u32>, rng: &mut Rng) -> Option<u32> {
        let candidates = logits.iter().all(|logit| logit.is_finite()).then(|| self.candidates(logits, text))?;
        let mut left = rng.unit();
        let drawn = candidates.iter().find(|(_, probability)| {
            left -= probability;
            left < 0.0
        });
        Some(drawn.unwrap_or(&candidates[0]).0)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;
    use crate::stats::random::Stream;

    #[test]
    fn each_token_has_the_probability_that_transformers_gives_it() {
        let cases: Value = serde_json::from_str(include_str!("../../../tests/reference/sampling_values.json")).unwrap();
        for case in cases.as_array().unwrap() {
            let logits: Vec<f32> = from_value(case["logits"].clone()).unwrap();
            let text: Vec<u32> = from_value(case["text"].clone()).unwrap();
            let mut ours = vec![0.0; logits.len()];
            for (token, probability) in Sampling::of(&case["config"]).candidates(&logits, text.into_iter()) {
                ours[token as usize] = probability;
            }
            let mut both = ours.iter().zip(case["probabilities"].as_array().unwrap());
            assert!(both.all(|(ours, theirs)| (ours - theirs.as_f64().unwrap()).abs() < 1e-5), "{}", case["config"]);
        }
    }

    #[test]
    fn tokens_are_drawn_as_often_as_they_are_likely() {
        let (logits, mut rng) = ([0.3f32.ln(), 0.6f32.ln()], Stream::new(1).rng());
        // 0.6 / (0.6 + 0.3), and 0.36 / (0.36 + 0.09).
        for (config, expected) in
            [(json!({"do_sample": false}), 6000), (json!({}), 4000), (json!({"temperature": 0.5}), 4800)]
        {
            let draws = (0..6000).map(|_| Sampling::of(&config).draw(&logits, std::iter::empty(), &mut rng));
            let likelier = draws.filter(|&token| token == Some(1)).count();
            assert!(likelier.abs_diff(expected) < 120, "{likelier}");
        }
    }
}
