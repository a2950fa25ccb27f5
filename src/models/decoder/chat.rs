//! A chat model's tokenizer and chat template, which turn a user's message into the tokens that the model expects.

use minijinja::syntax::SyntaxConfig;
use minijinja::value::Serde;
use minijinja::{Environment, ErrorKind};
use serde_json::{Value, json};
use tokenizers::Tokenizer;

use super::sampling::Sampling;
use crate::hub::Repository;
use crate::system::error::{Error, Result};
use crate::system::{disk, hash};

const TEMPLATE: &str = "chat template";

pub struct Chat {
    tokenizer: Tokenizer,
    environment: Environment<'static>,
    /// The text of the tokens that begin and end a sequence, which templates refer to.
    marks: [String; 2],
    /// The tokens with which the model ends a reply.
    pub end_tokens: Vec<u32>,
    /// As the model's publisher recommends.
    pub sampling: Sampling,
    pub digest: String,
}

fn unusable(cause: impl std::fmt::Display) -> Error {
    Error::input(cause.to_string())
        .help("choose a chat model, often named Instruct, or serve this one and name the server as the `endpoint`")
}

impl Chat {
    /// `config` is the model's `config.json`, and `vocabulary` the number of its embeddings.
    pub fn load(repository: &Repository, config: &Value, vocabulary: usize) -> Result<Self> {
        let name = repository.name();
        let optional = |file: &str| match repository.file(file)? {
            Some(path) => repository.read_json(&path),
            None => Ok(Value::Null),
        };
        let (settings, generation) = (optional("tokenizer_config.json")?, optional("generation_config.json")?);
        let template = match settings["chat_template"].as_str() {
            Some(template) => template.to_owned(),
            None => {
                let path = repository.file("chat_template.jinja")?;
                let path = path.ok_or_else(|| unusable(format!("the model {name} has no chat template")))?;
                String::from_utf8_lossy(&disk::read(&path)?).into_owned()
            }
        };
        let bytes = disk::read(&repository.require(&["tokenizer.json"])?.1)?;
        let unreadable =
            |error| repository.damaged(unusable(format!("the tokenizer of {name} cannot be read: {error}")));
        let mut tokenizer = Tokenizer::from_bytes(&bytes).map_err(unreadable)?;
        tokenizer.with_padding(None).with_truncation(None).map_err(unreadable)?;
        if tokenizer.get_vocab(true).into_values().any(|token| token as usize >= vocabulary) {
            return Err(unusable(format!("the tokenizer of {name} has more tokens than the model")));
        }

        let marks = ["bos_token", "eos_token"]
            .map(|key| settings[key].as_str().or(settings[key]["content"].as_str()).unwrap_or_default().to_owned());
        let listed = [&generation["eos_token_id"], &config["eos_token_id"]].into_iter().flat_map(|ids| match ids {
            Value::Array(ids) => &ids[..],
            id => std::slice::from_ref(id),
        });
        let end_tokens: Vec<u32> =
            listed.filter_map(|id| Some(id.as_u64()? as u32)).chain(tokenizer.token_to_id(&marks[1])).collect();
        let digest = hash::digest([&bytes, template.as_bytes(), format!("{marks:?} {end_tokens:?}").as_bytes()]);
        let environment = environment(template).map_err(|error| unusable(format!("{name}: {error}")))?;
        let chat = Self { tokenizer, environment, marks, end_tokens, sampling: Sampling::of(&generation), digest };
        chat.encode("Hello").map_err(|error| error.at(name))?;
        Ok(chat)
    }

    /// The tokens of a conversation in which the user has said `message`, up to where the model's reply begins.
    pub fn encode(&self, message: &str) -> Result<Vec<u32>> {
        let [bos_token, eos_token] = &self.marks;
        let variables = json!({"messages": [{"role": "user", "content": message}], "add_generation_prompt": true,
            "bos_token": bos_token, "eos_token": eos_token, "tools": null});
        let template = self.environment.get_template(TEMPLATE).map_err(unusable)?;
        let conversation = template.render(Serde(&variables)).map_err(unusable)?;
        // The template has written any special tokens that are due.
        let tokens = self.tokenizer.encode_fast(conversation, false).map_err(unusable)?.get_ids().to_vec();
        if tokens.is_empty() { Err(unusable("the chat template gives no text")) } else { Ok(tokens) }
    }

    pub fn decode(&self, tokens: &[u32]) -> Result<String> {
        self.tokenizer.decode(tokens, true).map_err(unusable)
    }
}

/// Jinja as `transformers` sets it up. It has no `strftime_now`, so a template that states the date falls back on a
/// fixed one, and a reply does not depend on the day.
fn environment(template: String) -> std::result::Result<Environment<'static>, minijinja::Error> {
    let mut environment = Environment::new();
    environment.set_syntax(SyntaxConfig::builder().trim_blocks(true).lstrip_blocks(true).build()?);
    environment.add_function("raise_exception", |message: String| {
        Err::<String, _>(minijinja::Error::new(ErrorKind::InvalidOperation, message))
    });
    // Templates are written for Python, and Llama 2's calls this method of its strings.
    environment.set_unknown_method_callback(|state, value, method, _| match method {
        "strip" => state.apply_filter("trim", std::slice::from_ref(value)),
        _ => Err(ErrorKind::UnknownMethod.into()),
    });
    environment.add_template_owned(TEMPLATE, template)?;
    Ok(environment)
}
