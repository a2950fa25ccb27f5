//! The defaults of `llm`, the checks of its settings, and its description.

use crate::options::MethodSettings;
use crate::system::error::{Error, Result};

/// It is small enough for a laptop, writes many languages, and needs no account to download.
const DEFAULT_MODEL: &str = "Qwen/Qwen2.5-1.5B-Instruct";
/// For a server: the model's own distribution, and the only temperature that every hosted model accepts.
const DEFAULT_TEMPERATURE: f64 = 1.0;
const MOST_CONCURRENCY: u16 = 256;

pub fn model(settings: &MethodSettings) -> &str {
    settings.llm.as_deref().unwrap_or(DEFAULT_MODEL)
}

pub fn temperature(settings: &MethodSettings) -> f64 {
    settings.temperature.unwrap_or(DEFAULT_TEMPERATURE)
}

/// The host of an Azure resource, unless `endpoint` is its one address that needs neither a version nor a header of
/// Azure's own. Azure's portal shows the others.
fn other_azure_address(endpoint: &str) -> Option<&str> {
    let address = endpoint.split_once("://")?.1;
    let (host, path) = address.split_at(address.find(['/', '?', '#']).unwrap_or(address.len()));
    let is_azure = [".openai.azure.com", ".cognitiveservices.azure.com", ".services.ai.azure.com"]
        .iter()
        .any(|domain| host.to_lowercase().ends_with(domain));
    let works = path.trim_end_matches('/').trim_end_matches("/chat/completions") == "/openai/v1";
    (is_azure && !works && !host.contains('@')).then_some(host)
}

/// No message here repeats the value of `endpoint` or `api_key_env`, where a user may have put a key by mistake.
pub fn check(settings: &MethodSettings) -> Result<()> {
    let refuse =
        |key: &str, fault: &str, help: &str| Err(Error::input(format!("`{key}` {fault}")).about(key).help(help));
    if !(0.0..=2.0).contains(&temperature(settings)) {
        return refuse("temperature", &format!("cannot be {}", temperature(settings)), "give a number from 0 to 2");
    }
    if settings.top_p.is_some_and(|share| !(share > 0.0 && share <= 1.0)) {
        return refuse("top_p", "is out of range", "give a number above 0, and at most 1");
    }
    if settings.repetition_penalty.is_some_and(|factor| !factor.is_finite() || factor <= 0.0) {
        return refuse("repetition_penalty", "is out of range", "give a number above 0; 1 is no penalty");
    }
    let given = settings.given();
    let Some(endpoint) = &settings.endpoint else {
        return match ["api_key_env", "concurrency", "timeout"].into_iter().find(|key| given.contains_key(*key)) {
            Some(key) => refuse(key, "has no use without an endpoint", "set `endpoint`, or leave it out"),
            None => Ok(()),
        };
    };
    if !endpoint.starts_with("http://") && !endpoint.starts_with("https://") {
        return refuse("endpoint", "is not a web address", "write it as in http://localhost:8080/v1");
    }
    if let Some(key) = ["top_k", "top_p", "repetition_penalty"].into_iter().find(|key| given.contains_key(*key)) {
        return refuse(key, "is for a local model", "leave it out, and set it on the server");
    }
    if let Some(host) = other_azure_address(endpoint) {
        return refuse(
            "endpoint",
            "is an address of Azure's that does not take OpenAI's requests",
            &format!("set `endpoint` to https://{host}/openai/v1, and `llm` to the name of the deployment"),
        );
    }
    if endpoint.contains(['@', '?', '#']) {
        return refuse(
            "endpoint",
            "has a user's name, a query or a fragment, which would be stored with the results",
            "give the plain address, and put the key in the environment variable that `api_key_env` names",
        );
    }
    if settings.llm.is_none() {
        return refuse("endpoint", "is set, but `llm` is not", "set `llm` to the server's name for the model");
    }
    let is_in_a_name = |c: char| c.is_ascii_uppercase() || c.is_ascii_digit() || c == '_';
    if settings.api_key_env.as_ref().is_some_and(|name| name.is_empty() || !name.chars().all(is_in_a_name)) {
        return refuse(
            "api_key_env",
            "is not the name of an environment variable, in capitals",
            "give a name such as OPENAI_API_KEY, and put the key itself in that variable",
        );
    }
    if settings.concurrency.is_some_and(|count| count.get() > MOST_CONCURRENCY) {
        return refuse("concurrency", "is too high", &format!("give a number from 1 to {MOST_CONCURRENCY}"));
    }
    Ok(())
}

pub fn describe(settings: &MethodSettings) -> String {
    let rows = match settings.built_in_prompt() {
        Some("paraphrase") => "paraphrases",
        Some(_) => "new examples, each from one example and its label,",
        None => "rows from a prompt of our own,",
    };
    format!("{rows} written by the language model {} at a temperature of {}", model(settings), temperature(settings))
}
