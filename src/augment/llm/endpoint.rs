//! Replies from a server that has OpenAI's chat completions, such as vLLM, Ollama, llama.cpp or a hosted one.
//!
//! The key is sent to that address alone: no redirect is followed, and no message repeats the key.

use std::net::IpAddr;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, SystemTime};

use serde_json::{Value, json};
use ureq::Agent;
use ureq::http::{StatusCode, Uri};

use super::generator::{Ending, Generator, Keep, Query, Reply, rough_tokens};
use super::settings;
use crate::hub::retry::{Fault, asked_wait, retry};
use crate::hub::{proxy, tls};
use crate::options::MethodSettings;
use crate::system::error::{Error, Result};
use crate::system::{hash, threads};

const DEFAULT_CONCURRENCY: u16 = 4;
/// In seconds. A server on a CPU that has several requests at once is slow.
const DEFAULT_TIMEOUT: u16 = 300;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
/// About how many tokens a chat template adds to a prompt.
const TEMPLATE_TOKENS: usize = 20;
/// The most characters of a server's answer that an error shows.
const SHOWN_CHARACTERS: usize = 300;
/// A prompt that no moderation objects to.
const HARMLESS: &str = "Reply with the word OK.";

pub struct Endpoint {
    agent: Agent,
    url: String,
    model: String,
    temperature: f64,
    /// The name of the environment variable that holds the key.
    key_variable: Option<String>,
    concurrency: usize,
    /// Set once the server has said that it wants `max_completion_tokens`. OpenAI's newer models take only that name,
    /// and Ollama takes only `max_tokens`.
    wants_newer_limit: AtomicBool,
    /// Set once the server has refused `seed`, as Gemini's and Mistral's do.
    refuses_seed: AtomicBool,
}

impl Endpoint {
    pub fn new(base: &str, settings: &MethodSettings) -> Result<Self> {
        let url = format!("{}/chat/completions", base.trim_end_matches('/').trim_end_matches("/chat/completions"));
        let address: Uri = url.parse().map_err(|error| {
            Error::input(format!("`endpoint` is not a web address: {error}"))
                .help("write it as in http://localhost:8080/v1")
        })?;
        // Texts for a server on this machine must not leave it through a proxy.
        let host = address.host().unwrap_or_default().trim_matches(['[', ']']);
        let is_local = host.eq_ignore_ascii_case("localhost")
            || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback() || ip.is_unspecified());
        let proxy = if is_local { None } else { proxy::choose(&address)?.map(|(_, proxy)| proxy) };
        let config = Agent::config_builder()
            .tls_config(tls())
            .proxy(proxy)
            .http_status_as_error(false)
            .max_redirects(0)
            .timeout_connect(Some(CONNECT_TIMEOUT))
            .timeout_global(Some(Duration::from_secs(settings.timeout.map_or(DEFAULT_TIMEOUT, u16::from).into())))
            .user_agent(concat!("augstudy/", env!("CARGO_PKG_VERSION")));
        Ok(Self {
            agent: config.build().into(),
            url,
            model: settings::model(settings).into(),
            temperature: settings::temperature(settings),
            key_variable: settings.api_key_env.clone(),
            concurrency: settings.concurrency.map_or(DEFAULT_CONCURRENCY, u16::from).into(),
            wants_newer_limit: AtomicBool::new(false),
            refuses_seed: AtomicBool::new(false),
        })
    }

    /// It is read only when a request is due, so a study whose replies are all cached needs no key.
    fn key(&self) -> Result<Option<String>> {
        let Some(variable) = &self.key_variable else { return Ok(None) };
        let key = std::env::var(variable).unwrap_or_default().trim().to_owned();
        if key.is_empty() || !key.chars().all(|c| c.is_ascii_graphic()) {
            return Err(Error::input(format!("the environment variable {variable} holds no key"))
                .help("set it to the server's key, or leave `api_key_env` out if the server needs none"));
        }
        Ok(Some(key))
    }

    /// Asks until the server has answered, or has failed too often.
    fn ask(&self, query: &Query, key: Option<&str>) -> Result<Reply> {
        let mut remedy = None;
        let outcome = retry(
            || 0,
            || {
                self.attempt(query, key).inspect_err(|fault| {
                    remedy = match fault {
                        Fault::Passing(_) => {
                            Some("check `endpoint` and that the server is running, or raise `timeout`")
                        }
                        Fault::Busy(..) => Some("wait, or lower `concurrency`"),
                        Fault::Lasting(_) => None,
                    }
                })
            },
        );
        outcome.map_err(|error| match remedy {
            Some(remedy) => error.help(format!("{remedy}, and run the command again; the replies so far are kept")),
            None => error,
        })
    }

    fn attempt(&self, query: &Query, key: Option<&str>) -> std::result::Result<Reply, Fault> {
        let (has_newer_limit, has_seed) = (self.wants_newer_limit.load(Relaxed), !self.refuses_seed.load(Relaxed));
        let limit = if has_newer_limit { "max_completion_tokens" } else { "max_tokens" };
        let mut body = json!({"model": self.model, "messages": [{"role": "user", "content": query.prompt}],
            "temperature": self.temperature, limit: query.max_tokens, "stream": false});
        if has_seed {
            body["seed"] = query.seed.into();
        }
        let mut request = self.agent.post(&self.url).content_type("application/json");
        if let Some(key) = key {
            request = request.header("Authorization", format!("Bearer {key}"));
        }
        let no_answer = |error| Fault::Passing(format!("no answer from {}: {error}", self.url));
        let mut response = request.send(body.to_string()).map_err(no_answer)?;
        let bytes = response.body_mut().read_to_vec().map_err(no_answer)?;
        let (status, text) = (response.status(), String::from_utf8_lossy(&bytes));
        let answer: Value = serde_json::from_str(&text).unwrap_or_default();
        if let Some(reply) = read_reply(&answer, query).filter(|_| status.is_success()) {
            return Ok(reply);
        }

        let (cause, said) = (format!("{} answered {status}", self.url), servers_message(&answer, &text, key));
        let mentions = |phrases: &[&str]| phrases.iter().any(|phrase| text.contains(phrase));
        let again_with = |change: &AtomicBool| {
            change.store(true, Relaxed);
            self.attempt(query, key)
        };
        match (status.as_u16(), asked_wait(response.headers(), SystemTime::now())) {
            (200..=299, _) => Err(Fault::Passing(format!("{cause}, but not with a chat completion: {said}"))),
            (429, _) if mentions(&["insufficient_quota"]) => {
                Err(Fault::Lasting(Error::failure(cause).found(said).help("add credit to the key's account")))
            }
            (429, wait) | (503, wait @ Some(_)) => Err(Fault::Busy(cause, wait)),
            (408 | 500.., _) => Err(Fault::Passing(format!("{cause}: {said}"))),
            (400, _) if mentions(&["context_length", "context length", "context size"]) => {
                Ok(Reply::none(Ending::PromptTooLong))
            }
            (400 | 422, _) if !has_newer_limit && mentions(&["max_completion_tokens"]) => {
                again_with(&self.wants_newer_limit)
            }
            (400 | 422, _) if has_seed && mentions(&["seed"]) => again_with(&self.refuses_seed),
            // One text that a server will not take must not stop a study. Servers have no common way to say that the
            // text is the cause, but it is if the same request succeeds with another.
            (400 | 403 | 413 | 422 | 451, _) if query.prompt != HARMLESS => {
                let harmless = Query { key: String::new(), prompt: HARMLESS.into(), ..*query };
                self.attempt(&harmless, key).map(|_| Reply::none(Ending::Refused))
            }
            _ => Err(Fault::Lasting(self.refusal(status, cause, said))),
        }
    }

    /// The error for an answer that asking again would not change.
    fn refusal(&self, status: StatusCode, cause: String, said: String) -> Error {
        let error = Error::input(cause);
        match (status.as_u16(), &self.key_variable) {
            // The server's words are left out, because some servers quote a part of the key.
            (401 | 403, Some(variable)) => {
                error.help(format!("check the key in {variable}, and that it may use the model {}", self.model))
            }
            (401 | 403, None) => error.help("set `api_key_env` to the environment variable that holds the key"),
            (300..=399, _) => error.help("redirects are not followed, so set `endpoint` to the final address"),
            _ => error.found(said).help(format!(
                "check that the server has a model named {} (`llm`), and that `endpoint` is its base address, which often ends in /v1",
                self.model
            )),
        }
    }
}

/// The reply in a chat completion, or `None` if `answer` is not one.
fn read_reply(answer: &Value, query: &Query) -> Option<Reply> {
    let choice = answer["choices"].as_array()?.first().unwrap_or(&Value::Null);
    let message = &choice["message"];
    let text: String = match &message["content"] {
        Value::Null => String::new(),
        // Parts of other types hold such things as reasoning.
        Value::Array(parts) => {
            parts.iter().filter(|part| part["type"] == "text").filter_map(|part| part["text"].as_str()).collect()
        }
        content => content.as_str()?.to_owned(),
    };
    let ending = match choice["finish_reason"].as_str().unwrap_or_default().to_lowercase().as_str() {
        "length" => Ending::CutOff,
        reason if reason.starts_with("content_filter") => Ending::Refused,
        _ if message["refusal"].as_str().is_some_and(|refusal| !refusal.is_empty()) => Ending::Refused,
        _ if text.trim().is_empty() => Ending::Empty,
        // OpenAI's word, and those of Together, TGI and Anthropic.
        "stop" | "eos" | "eos_token" | "stop_sequence" | "end_turn" => Ending::Finished,
        _ => Ending::BrokenOff,
    };
    let tokens =
        |name: &str, text: &str| answer["usage"][name].as_u64().map_or(rough_tokens(text), |count| count as usize);
    let (prompt_tokens, reply_tokens) = (tokens("prompt_tokens", &query.prompt), tokens("completion_tokens", &text));
    Some(Reply { text, ending, prompt_tokens, reply_tokens })
}

/// The start of what a server said about a failure, on one line and without the key.
fn servers_message(answer: &Value, text: &str, key: Option<&str>) -> String {
    let places = [&answer["error"]["message"], &answer["error"], &answer["message"], &answer["detail"]];
    let message = places.into_iter().find_map(Value::as_str).unwrap_or(text);
    let message = key.map_or_else(|| message.to_owned(), |key| message.replace(key, "[the key]"));
    let line: String =
        message.trim().chars().map(|c| if c.is_control() { ' ' } else { c }).take(SHOWN_CHARACTERS).collect();
    if line.is_empty() { "an empty answer".into() } else { line }
}

impl Generator for Endpoint {
    /// The address counts, because servers such as llama.cpp answer to any model's name.
    fn digest(&self) -> String {
        hash::digest([&self.url, &self.model, &self.temperature.to_string()])
    }

    fn name(&self) -> String {
        format!("{} at {}", self.model, self.url)
    }

    fn prompt_tokens(&self, prompt: &str) -> Result<usize> {
        Ok(rough_tokens(prompt) + TEMPLATE_TOKENS)
    }

    fn check(&self) -> Result<()> {
        self.key().map(drop)
    }

    /// After a failure no further query starts, but the replies that are on their way are still kept.
    fn generate(&self, queries: &[Query], keep: Keep<'_>) -> Result<()> {
        let (key, next) = (self.key()?, AtomicUsize::new(0));
        let work = |_| {
            while let Some(query) = queries.get(next.fetch_add(1, Relaxed)) {
                let kept = self.ask(query, key.as_deref()).and_then(|reply| keep(query, reply));
                kept.inspect_err(|_| next.store(queries.len(), Relaxed))?;
            }
            Ok(())
        };
        threads::each(0..self.concurrency.min(queries.len()), work).map(drop)
    }
}
