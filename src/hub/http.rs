//! Requests to the hub: retried, resumed, verified, and with the token kept to its own host.

use std::fs::{self, OpenOptions};
use std::io::Read;
use std::path::Path;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use ureq::http::{Response, Uri};
use ureq::tls::{RootCerts, TlsConfig};
use ureq::{Agent, Body};

use crate::error::{Error, Result};
use crate::hash;

const ATTEMPTS: u32 = 4;
const REDIRECTS: usize = 8;
const UNKNOWN_SIZE_LIMIT: u64 = 64 << 30;
/// A stalled transfer is given up after this long, and resumed. One that got further costs no attempt.
const TRANSFER_TIME: Duration = Duration::from_secs(120);

/// What the hub says of a file.
pub struct Remote {
    pub etag: String,
    pub commit: Option<String>,
    size: Option<u64>,
}

impl Remote {
    /// A file of this size and SHA-256, if they are known.
    pub fn known(published: Option<(u64, &str)>) -> Self {
        let (size, hash) = published.unzip();
        Self { etag: hash.unwrap_or_default().into(), commit: None, size }
    }
}

enum Fault {
    Passing(String),
    Lasting(Error),
}

pub struct Client {
    agent: Agent,
    origin: Option<String>,
    token: Option<String>,
}

fn origin_of(url: &str) -> Option<String> {
    let uri: Uri = url.parse().ok()?;
    Some(format!("{}://{}", uri.scheme_str()?, uri.authority()?))
}

fn header<'a>(response: &'a Response<Body>, name: &str) -> Option<&'a str> {
    response.headers().get(name)?.to_str().ok()
}

/// A header's value, if it is safe as the name of a file.
fn file_name(value: &str) -> Option<String> {
    let value = value.trim_start_matches("W/").trim_matches('"');
    (!value.is_empty() && value.chars().all(|c| c.is_ascii_alphanumeric() || c == '-')).then(|| value.to_owned())
}

/// Repeats `attempt` with back-off. The count of failures starts again whenever `progress` has grown.
fn retry<T>(progress: impl Fn() -> u64, mut attempt: impl FnMut() -> std::result::Result<T, Fault>) -> Result<T> {
    let (mut failures, mut furthest) = (0, progress());
    loop {
        let cause = match attempt() {
            Ok(value) => return Ok(value),
            Err(Fault::Lasting(error)) => return Err(error),
            Err(Fault::Passing(cause)) => cause,
        };
        failures = if progress() > furthest { 1 } else { failures + 1 };
        furthest = furthest.max(progress());
        if failures == ATTEMPTS {
            return Err(Error::failure(cause)
                .help("check the network, and HF_ENDPOINT or HTTPS_PROXY if you set them; or give a local copy"));
        }
        std::thread::sleep(Duration::from_millis(125 << failures));
    }
}

impl Client {
    pub fn new(endpoint: &str, token: Option<String>) -> Self {
        #[expect(deprecated, reason = "ring lacks post-quantum key exchange, which the Hub does not require")]
        let tls = TlsConfig::builder()
            .root_certs(RootCerts::PlatformVerifier)
            .unversioned_rustls_crypto_provider(rustls::crypto::ring::default_provider().into());
        let config = Agent::config_builder()
            .tls_config(tls.build())
            .http_status_as_error(false)
            .max_redirects(0)
            .timeout_connect(Some(Duration::from_secs(15)))
            .timeout_recv_response(Some(TRANSFER_TIME))
            .timeout_recv_body(Some(TRANSFER_TIME))
            .user_agent(concat!("augstudy/", env!("CARGO_PKG_VERSION")));
        Self { agent: config.build().into(), origin: origin_of(endpoint), token }
    }

    /// A HEAD, or a GET from byte `from`. Redirects are followed until one carries the file's description.
    fn request(&self, url: &str, from: Option<u64>) -> std::result::Result<Response<Body>, Fault> {
        let mut url = url.to_owned();
        for _ in 0..REDIRECTS {
            let mut request = if from.is_some() { self.agent.get(&url) } else { self.agent.head(&url) };
            if let Some(from) = from.filter(|&from| from > 0) {
                request = request.header("Range", format!("bytes={from}-"));
            }
            let origin = origin_of(&url);
            if let Some(token) = self.token.as_ref().filter(|_| origin == self.origin) {
                request = request.header("Authorization", format!("Bearer {}", token.trim()));
            }
            let origin = origin.unwrap_or_default();
            let response =
                request.call().map_err(|error| Fault::Passing(format!("no answer from {origin}: {error}")))?;
            let (status, described) =
                (response.status(), from.is_none() && header(&response, "x-linked-etag").is_some());
            match header(&response, "location").filter(|_| status.is_redirection() && !described) {
                Some(path) if path.starts_with('/') => url = format!("{origin}{path}"),
                Some(elsewhere) => url = elsewhere.to_owned(),
                None if status.is_server_error() || status == 429 => {
                    return Err(Fault::Passing(format!("{origin} answered {status}")));
                }
                None if status == 401 || status == 403 => {
                    return Err(Fault::Lasting(
                        Error::input(format!("{origin} answered {status}"))
                            .help("check the name; for a private or gated model or dataset, set HF_TOKEN"),
                    ));
                }
                None => return Ok(response),
            }
        }
        Err(Fault::Passing("too many redirects".into()))
    }

    /// `None` if there is no such file.
    pub fn describe(&self, url: &str) -> Result<Option<Remote>> {
        let response = retry(|| 0, || self.request(url, None))?;
        if response.status() == 404 {
            return Ok(None);
        }
        let either = |linked, plain| header(&response, linked).or_else(|| header(&response, plain));
        let etag = either("x-linked-etag", "etag").and_then(file_name).filter(|_| !response.status().is_client_error());
        let etag = etag.ok_or_else(|| {
            Error::failure(format!("the server answered {} without a usable ETag", response.status()))
                .help("check that HF_ENDPOINT names a Hugging Face mirror, or give a folder that holds the model")
        })?;
        let size = either("x-linked-size", "content-length").and_then(|size| size.parse().ok());
        Ok(Some(Remote { etag, commit: header(&response, "x-repo-commit").and_then(file_name), size }))
    }

    /// Completes `partial`, and checks it against the size and, for large files, the SHA-256 that the hub gave.
    pub fn fetch(&self, url: &str, remote: &Remote, partial: &Path, label: &str) -> Result<()> {
        let style = ProgressStyle::with_template("downloading {msg} {bar:30} {bytes}/{total_bytes}, {eta} left");
        let bar = ProgressBar::new(remote.size.unwrap_or(0)).with_message(label.to_owned());
        bar.set_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()));
        if bar.is_hidden() {
            eprintln!("downloading {label}");
        }
        let held = || fs::metadata(partial).map_or(0, |found| found.len());
        let unwritable = |error| Fault::Lasting(Error::writing(partial, error));
        let outcome = retry(held, || {
            let from = Some(held()).filter(|&held| remote.size.is_some_and(|size| held < size)).unwrap_or(0);
            let response = self.request(url, Some(from))?;
            if !response.status().is_success() {
                return Err(Fault::Passing(format!("the server answered {}", response.status())));
            }
            let mut file = OpenOptions::new().create(true).append(true).open(partial).map_err(unwritable)?;
            file.set_len(if response.status() == 206 { from } else { 0 }).map_err(unwritable)?;
            bar.set_position(held());
            let mut body =
                response.into_body().into_reader().take(remote.size.unwrap_or(UNKNOWN_SIZE_LIMIT).saturating_add(1));
            match std::io::copy(&mut body, &mut bar.wrap_write(&mut file)) {
                Err(error) if error.kind() == std::io::ErrorKind::StorageFull => return Err(unwritable(error)),
                Err(error) => return Err(Fault::Passing(format!("the transfer broke off: {error}"))),
                Ok(_) => file.sync_all().map_err(unwritable)?,
            }
            let wrong_hash = remote.etag.len() == 64 && hash::file_digest(partial).map_err(unwritable)? != remote.etag;
            if wrong_hash || remote.size.is_some_and(|size| size != held()) {
                fs::remove_file(partial).map_err(unwritable)?;
                return Err(Fault::Passing("the file arrived damaged".into()));
            }
            Ok(())
        });
        bar.finish_and_clear();
        outcome
    }
}
