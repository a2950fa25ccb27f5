//! The decoder against `transformers`, whose tokens `tests/reference/decoder_values.py` wrote down, and against the
//! decoders of `candle-transformers`.

use std::path::Path;
use std::sync::Mutex;

use candle_core::{DType, Tensor};
use candle_nn::VarBuilder;
use candle_transformers::models::{llama, qwen2};
use serde::Deserialize;

use super::attention::KeysAndValues;
use super::generate::Job;
use super::{Completion, Decoder, Prompt, Sampling};
use crate::nn::{Device, Engine, Fused, Plain, Precision, mismatch};
use crate::stats::random::Stream;
use crate::system::disk;

#[derive(Deserialize)]
struct Case {
    model: Option<String>,
    messages: Vec<String>,
    max_new_tokens: usize,
    prompts: Vec<Vec<u32>>,
    /// Greedy, and without the token that ends each.
    completions: Vec<Vec<u32>>,
}

fn tiny(family: &str) -> String {
    format!("{}/tests/reference/decoders/{family}", env!("CARGO_MANIFEST_DIR"))
}

fn open(folder: &str) -> (Decoder, Case) {
    let case: Case = disk::read_json(&Path::new(folder).join("case.json")).unwrap();
    (Decoder::load(case.model.as_deref().unwrap_or(folder)).unwrap(), case)
}

fn prompts(case: &Case, temperature: f64) -> Vec<Prompt> {
    let prompt = |(tokens, seed): (&Vec<u32>, u64)| Prompt {
        tokens: tokens.clone(),
        max_new_tokens: case.max_new_tokens,
        sampling: Sampling::of(&serde_json::json!({"temperature": temperature})),
        rng: Stream::new(seed).rng(),
    };
    case.prompts.iter().zip(0..).map(prompt).collect()
}

fn complete(decoder: &Decoder, prompts: &[Prompt]) -> Vec<Vec<u32>> {
    complete_on(Device::Cpu, decoder, prompts)
}

fn complete_on(device: Device, decoder: &Decoder, prompts: &[Prompt]) -> Vec<Vec<u32>> {
    let found = Mutex::new(vec![Vec::new(); prompts.len()]);
    let keep = |place: usize, completion: Completion| {
        assert_eq!(completion.is_cut_off, completion.tokens.len() == prompts[place].max_new_tokens);
        found.lock().unwrap()[place] = completion.tokens;
        Ok(())
    };
    decoder.complete(prompts, device, keep).unwrap();
    found.into_inner().unwrap()
}

fn matches_transformers(folder: &str) {
    let (decoder, case) = open(folder);
    for (message, prompt) in case.messages.iter().zip(&case.prompts) {
        assert_eq!(&decoder.chat.encode(message).unwrap(), prompt, "{message}");
    }
    assert_eq!(complete(&decoder, &prompts(&case, 0.0)), case.completions, "{folder}");
}

#[test]
fn greedy_tokens_are_those_of_transformers() {
    ["llama", "qwen2"].map(tiny).iter().for_each(|folder| matches_transformers(folder));
}

#[test]
#[ignore = "needs the network, and the values that .ci/llm has transformers write"]
fn a_real_chat_model_gives_the_greedy_tokens_of_transformers() {
    matches_transformers(&format!("{}/decoder", std::env::var("AUGSTUDY_REFERENCE").unwrap()));
}

#[test]
#[cfg(feature = "cuda")]
#[ignore = "needs a GPU"]
fn cuda_gives_the_greedy_tokens_of_transformers() {
    for folder in ["llama", "qwen2"].map(tiny) {
        let ((decoder, case), gpu) = (open(&folder), Device::select("cuda").unwrap()[0]);
        assert_eq!(complete_on(gpu, &decoder, &prompts(&case, 0.0)), case.completions, "{folder}");
    }
}

/// This is the engine that a GPU uses.
#[test]
fn the_reference_engine_gives_the_same_tokens() {
    let (Decoder { network, chat, .. }, case) = open(&tiny("qwen2"));
    let mut engine = Plain::new(&network.parameters, &Stream::new(0), Device::Cpu, Precision::F32).unwrap();
    let (prompts, checked) = (prompts(&case, 0.0), std::cell::Cell::new(0));
    let check = |place: usize, completion: Completion| {
        assert_eq!(completion.tokens, case.completions[place]);
        checked.set(checked.get() + 1);
        Ok(())
    };
    let job = Job { network: &network, end_tokens: &chat.end_tokens, prompts: &prompts };
    job.run(&mut engine, 0..prompts.len(), &check).unwrap();
    assert_eq!(checked.get(), prompts.len());
}

#[test]
fn a_sample_is_the_same_alone_and_in_a_batch_that_is_refilled() {
    let (decoder, mut case) = open(&tiny("llama"));
    case.max_new_tokens = 4;
    case.prompts = case.prompts.into_iter().cycle().take(300).collect();
    let prompts = prompts(&case, 1.0);
    let together = complete(&decoder, &prompts);
    for place in (0..prompts.len()).step_by(23) {
        assert_eq!(complete(&decoder, &prompts[place..=place]), [together[place].clone()]);
    }
    assert!(together.iter().collect::<std::collections::HashSet<_>>().len() > 100);
}

#[test]
fn logits_are_those_of_candle_transformers() {
    for family in ["llama", "qwen2"] {
        let (folder, cpu) = (tiny(family), candle_core::Device::Cpu);
        let (Decoder { network, .. }, case) = open(&folder);
        let (tokens, heads) = (&case.prompts[0], &network.shape.heads);
        let mut engine = Fused::new(&network.parameters, &Stream::new(0));
        let attend = |_, [mut queries, mut keys, mut values]: [Vec<f32>; 3]| {
            let (mut outputs, mut cache) = (vec![0.0; queries.len()], KeysAndValues::default());
            for row in 0..tokens.len() {
                let [wide, narrow] =
                    [heads.query_width(), heads.key_width()].map(|width| row * width..(row + 1) * width);
                let token = [&mut queries[wide.clone()], &mut keys[narrow.clone()], &mut values[narrow]];
                heads.attend(&mut cache, &heads.rotation(row), token, &mut outputs[wide]);
            }
            outputs
        };
        let ours = network.forward(&mut engine, tokens, &[tokens.len() as u32 - 1], attend).unwrap();

        let weights = candle_core::safetensors::load(format!("{folder}/model.safetensors"), &cpu).unwrap();
        let (weights, config) =
            (VarBuilder::from_tensors(weights, DType::F32, &cpu), Path::new(&folder).join("config.json"));
        let input = Tensor::new(&tokens[..], &cpu).unwrap().unsqueeze(0).unwrap();
        let theirs = if family == "llama" {
            let config = disk::read_json::<llama::LlamaConfig>(&config).unwrap().into_config(false);
            let mut cache = llama::Cache::new(false, DType::F32, &config, &cpu).unwrap();
            llama::Llama::load(weights, &config).unwrap().forward(&input, 0, &mut cache)
        } else {
            qwen2::ModelForCausalLM::new(&disk::read_json(&config).unwrap(), weights).unwrap().forward(&input, 0)
        };
        let theirs: Vec<f32> = theirs.unwrap().flatten_all().unwrap().to_vec1().unwrap();
        assert!(mismatch(&engine.read(&ours).unwrap(), &theirs) < 1.0, "{family}");
    }
}
