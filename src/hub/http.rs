//! Requests to the hub: resumed, verified, and with the token kept to its own host.
//!
//! A HEAD describes a file, and a GET fetches it. The Hub answers both with a redirect: a small file's to an address
//! of its own, and a large file's to a storage server. The redirect's `X-Linked-` headers describe the file, and its
//! `Content-Length` is only that of its own few words.

use std::fs::{self, OpenOptions};
use std::io::{Read, Seek, SeekFrom, Write};
use std::path::Path;
use std::time::{Duration, SystemTime};

use ureq::http::{Response, Uri};
use ureq::tls::{RootCerts, TlsConfig};
use ureq::{Agent, Body};

use super::address::is_sha256;
use super::retry::{Fault, asked_wait, retry};
use super::{environment, proxy};
use crate::system::error::{Error, Result};
use crate::system::hash;
use crate::system::messages::{self, Meter};

const REDIRECTS: usize = 8;
const UNKNOWN_SIZE_LIMIT: u64 = 64 << 30;
/// A stalled transfer is given up after this long, and resumed. One that got further costs no attempt.
const TRANSFER_TIME: Duration = Duration::from_secs(120);

/// A file on a server, and what is known of it.
pub struct Remote {
    url: String,
    pub etag: String,
    pub commit: Option<String>,
    size: Option<u64>,
}

impl Remote {
    /// The file at `url`, with its size and SHA-256 if they are known.
    pub fn known(url: String, published: Option<(u64, &str)>) -> Self {
        let (size, hash) = published.unzip();
        Self { url, etag: hash.unwrap_or_default().into(), commit: None, size }
    }
}

/// What the hub says when it is asked about a file.
pub enum Description {
    File(Remote),
    /// The repository has no such file at this commit, and so never will.
    Absent {
        commit: String,
    },
    /// A 404 that gives no reason. Some mirrors answer so for an absent file, but so does a server that is down.
    NotServed,
    NoSuchRevision,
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

/// Where `response`, the answer to `url`, redirects to.
fn redirection(url: &str, response: &Response<Body>) -> Option<String> {
    let location = header(response, "location").filter(|_| response.status().is_redirection())?;
    Some(if location.starts_with('/') { origin_of(url)? + location } else { location.to_owned() })
}

/// A header's value, if it is safe as the name of a file.
fn file_name(value: &str) -> Option<String> {
    let value = value.trim_start_matches("W/").trim_matches('"');
    (!value.is_empty() && value.chars().all(|c| c.is_ascii_alphanumeric() || c == '-')).then(|| value.to_owned())
}

/// The error for an answer that asking again would not change.
fn refusal(url: &str, response: &Response<Body>) -> Error {
    let cause = format!("{} answered {}", origin_of(url).unwrap_or_default(), response.status());
    let message = header(response, "x-error-message");
    let error = match (response.status().as_u16(), header(response, "x-error-code")) {
        (_, Some("GatedRepo")) => Error::input(cause)
            .help("accept its terms on its page on the Hub, and set HF_TOKEN to a token of that account"),
        (401, _) if message == Some("Invalid credentials in Authorization header") => Error::input(cause).help(
            "the token in HF_TOKEN, or in the file that `hf auth login` wrote, is not valid: replace or remove it",
        ),
        (401 | 403, _) | (_, Some("RepoNotFound")) => {
            Error::input(cause).help("check the name; for a private or gated model or dataset, set HF_TOKEN")
        }
        _ => Error::failure(cause).help("check HF_ENDPOINT if you set it, or give a local copy"),
    };
    match message {
        Some(message) => error.found(message),
        None => error,
    }
}

/// TLS with the certificates that this machine trusts.
pub fn tls() -> TlsConfig {
    #[allow(deprecated, reason = "ring has no post-quantum key exchange, but compiles far faster than aws-lc")]
    let tls = TlsConfig::builder()
        .root_certs(RootCerts::PlatformVerifier)
        .unversioned_rustls_crypto_provider(rustls::crypto::ring::default_provider().into());
    tls.build()
}

impl Client {
    /// With the endpoint and the token that the environment names.
    pub fn from_environment() -> Self {
        let config = Agent::config_builder()
            .tls_config(tls())
            .http_status_as_error(false)
            .max_redirects(0)
            .timeout_connect(Some(Duration::from_secs(15)))
            .timeout_recv_response(Some(TRANSFER_TIME))
            .timeout_recv_body(Some(TRANSFER_TIME))
            .user_agent(concat!("augstudy/", env!("CARGO_PKG_VERSION")));
        Self { agent: config.build().into(), origin: origin_of(&environment::endpoint()), token: environment::token() }
    }

    /// One HEAD, or one GET from byte `from`.
    fn ask(&self, url: &str, from: Option<u64>) -> std::result::Result<Response<Body>, Fault> {
        let (Ok(address), Some(origin)) = (url.parse::<Uri>(), origin_of(url)) else {
            let help = "HF_ENDPOINT and AUGSTUDY_MIRROR, if you set them, must start with https:// or http://";
            return Err(Fault::Lasting(Error::input(format!("{url} is not a web address")).help(help)));
        };
        let proxy = proxy::choose(&address).map_err(Fault::Lasting)?;
        let route = proxy.as_ref().map_or(String::new(), |(variable, proxy)| {
            format!(" through the proxy {}:{} that {variable} names", proxy.host(), proxy.port())
        });
        let request = if from.is_some() { self.agent.get(address) } else { self.agent.head(address) };
        // A compressed answer would have another length than the file.
        let mut request =
            request.config().proxy(proxy.map(|(_, proxy)| proxy)).build().header("Accept-Encoding", "identity");
        if let Some(from) = from.filter(|&from| from > 0) {
            request = request.header("Range", format!("bytes={from}-"));
        }
        if let Some(token) = self.token.as_ref().filter(|_| self.origin.as_ref() == Some(&origin)) {
            request = request.header("Authorization", format!("Bearer {token}"));
        }
        let response =
            request.call().map_err(|error| Fault::Passing(format!("no answer from {origin}{route}: {error}")))?;
        let cause = format!("{origin} answered {}", response.status());
        match (response.status().as_u16(), asked_wait(response.headers(), SystemTime::now())) {
            (429, wait) | (503, wait @ Some(_)) => Err(Fault::Busy(cause, wait)),
            (408 | 500.., _) => Err(Fault::Passing(cause)),
            _ => Ok(response),
        }
    }

    /// The last address and its answer. A HEAD stops at the redirect that carries the file's description.
    fn follow(&self, url: &str, from: Option<u64>) -> std::result::Result<(String, Response<Body>), Fault> {
        let mut url = url.to_owned();
        for _ in 0..REDIRECTS {
            let response = self.ask(&url, from)?;
            let described = from.is_none() && header(&response, "x-linked-etag").is_some();
            match redirection(&url, &response).filter(|_| !described) {
                Some(next) => url = next,
                None => return Ok((url, response)),
            }
        }
        Err(Fault::Passing("too many redirects".into()))
    }

    pub fn describe(&self, url: &str) -> Result<Description> {
        let (last, response) = retry(|| 0, || self.follow(url, None))?;
        let (status, commit) = (response.status(), header(&response, "x-repo-commit").and_then(file_name));
        match (status.as_u16(), header(&response, "x-error-code")) {
            (..400, _) => {}
            (_, Some("EntryNotFound")) => {
                return Ok(commit.map_or(Description::NotServed, |commit| Description::Absent { commit }));
            }
            (_, Some("RevisionNotFound")) => return Ok(Description::NoSuchRevision),
            (404, None) => return Ok(Description::NotServed),
            _ => return Err(refusal(&last, &response)),
        }
        let etag = header(&response, "x-linked-etag").or_else(|| header(&response, "etag"));
        let etag = etag.and_then(file_name).ok_or_else(|| {
            Error::failure(format!("the server answered {status} without a usable ETag"))
                .help("check that HF_ENDPOINT names a Hugging Face mirror, or give a folder that holds the model")
        })?;
        let own_length = header(&response, "content-length").filter(|_| !status.is_redirection());
        let size = header(&response, "x-linked-size").or(own_length).and_then(|size| size.parse().ok());
        // The hub's own address for the file names the commit. A storage server's expires, so each attempt gets a new one.
        let pinned = redirection(&last, &response).filter(|next| origin_of(next) == self.origin);
        Ok(Description::File(Remote { url: pinned.unwrap_or_else(|| url.into()), etag, commit, size }))
    }

    /// Completes `partial`, and checks it against the size and, for large files, the SHA-256 that the hub gave.
    pub fn fetch(&self, remote: &Remote, partial: &Path, label: &str) -> Result<()> {
        let meter = Meter::new("bytes", 0, "downloading {msg} {bar:30} {bytes}/{total_bytes}, {eta} left");
        meter.bar.set_message(label.to_owned());
        if meter.bar.is_hidden() {
            messages::status(format_args!("downloading {label}"));
        }
        let held = || fs::metadata(partial).map_or(0, |found| found.len());
        let unwritable = |error| Fault::Lasting(Error::writing(partial, error));
        retry(held, || {
            let from = Some(held()).filter(|&held| remote.size.is_some_and(|size| held < size)).unwrap_or(0);
            let (last, response) = self.follow(&remote.url, Some(from))?;
            if !response.status().is_success() {
                return Err(Fault::Lasting(refusal(&last, &response)));
            }
            // Windows cannot shorten a file that is open for appending.
            let mut file =
                OpenOptions::new().create(true).write(true).truncate(false).open(partial).map_err(unwritable)?;
            let kept = if response.status() == 206 { from } else { 0 };
            file.set_len(kept).and_then(|()| file.seek(SeekFrom::Start(kept))).map_err(unwritable)?;
            meter.set(held(), remote.size.or(response.body().content_length()).unwrap_or(0));
            let mut body =
                response.into_body().into_reader().take(remote.size.unwrap_or(UNKNOWN_SIZE_LIMIT).saturating_add(1));
            match std::io::copy(&mut body, &mut Metered(&file, &meter)) {
                Err(error) if error.kind() == std::io::ErrorKind::StorageFull => return Err(unwritable(error)),
                Err(error) => return Err(Fault::Passing(format!("the transfer broke off: {error}"))),
                Ok(_) => file.sync_all().map_err(unwritable)?,
            }
            let wrong_hash = is_sha256(&remote.etag) && hash::file_digest(partial).map_err(unwritable)? != remote.etag;
            if wrong_hash || remote.size.is_some_and(|size| size != held()) {
                fs::remove_file(partial).map_err(unwritable)?;
                return Err(Fault::Passing("the file arrived damaged".into()));
            }
            Ok(())
        })
    }
}

/// A file that counts what is written to it.
struct Metered<'a>(&'a fs::File, &'a Meter);

impl Write for Metered<'_> {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.0.write(bytes).inspect(|&written| self.1.advance(written))
    }

    fn flush(&mut self) -> std::io::Result<()> {
        self.0.flush()
    }
}
