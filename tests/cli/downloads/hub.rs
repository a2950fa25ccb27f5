//! Servers on the loopback address, one of which answers as the Hugging Face Hub does.
//!
//! A small file gets a 307 to another address of the Hub, and a large one a 302 to a storage server. Each redirect
//! has the length of its own body, and only a large file's says how long the file is. A refusal has `X-Error-Code`.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};

use sha2::{Digest, Sha256};

/// The head of each request so far, in lower case.
pub type Log = Arc<Mutex<Vec<String>>>;

/// Serves what `answer` gives for each request's head, in lower case, and the number of such requests before it.
pub fn serve(answer: impl Fn(&str, usize) -> Vec<u8> + Send + 'static) -> (String, Log) {
    let (listener, log) = (TcpListener::bind("127.0.0.1:0").unwrap(), Log::default());
    let (address, seen) = (format!("http://{}", listener.local_addr().unwrap()), Arc::clone(&log));
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let lines: Vec<String> =
                BufReader::new(&stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
            let (head, mut seen) = (lines.join("\n").to_lowercase(), seen.lock().unwrap());
            let mut reply =
                answer(&head, seen.iter().filter(|other| other.lines().next() == head.lines().next()).count());
            if head.starts_with("head ") {
                reply.truncate(reply.windows(4).position(|bytes| bytes == b"\r\n\r\n").map_or(0, |end| end + 4));
            }
            seen.push(head);
            let _ = stream.write_all(&reply);
        }
    });
    (address, log)
}

pub fn reply(status: &str, headers: &str, length: usize, body: &[u8]) -> Vec<u8> {
    [format!("HTTP/1.1 {status}\r\nconnection: close\r\ncontent-length: {length}\r\n{headers}\r\n").as_bytes(), body]
        .concat()
}

/// A reply whose body is a few words.
pub fn short_reply(status: &str, headers: &str) -> Vec<u8> {
    reply(status, headers, status.len(), status.as_bytes())
}

#[derive(Clone)]
pub struct Commit {
    hash: String,
    /// The branch or tag that points at it.
    reference: &'static str,
    files: BTreeMap<String, Vec<u8>>,
}

impl Commit {
    /// Its hash is `digit`, forty times.
    pub fn new<N: Into<String>, B: AsRef<[u8]>>(
        digit: char,
        reference: &'static str,
        files: impl IntoIterator<Item = (N, B)>,
    ) -> Self {
        let files = files.into_iter().map(|(name, bytes)| (name.into(), bytes.as_ref().to_vec())).collect();
        Self { hash: digit.to_string().repeat(40), reference, files }
    }
}

pub struct Hub {
    pub address: String,
    pub log: Log,
    pub storage_log: Log,
}

fn sha256(bytes: &[u8]) -> String {
    Sha256::digest(bytes).iter().map(|byte| format!("{byte:02x}")).collect()
}

/// The path that a request asks for, without its query.
fn path(head: &str) -> &str {
    head.split([' ', '?']).nth(1).unwrap()
}

fn escaped(name: &str) -> String {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte);
    name.bytes().map(|byte| if is_plain(byte) { (byte as char).into() } else { format!("%{byte:02x}") }).collect()
}

/// What the Hub answers for the repository `id`, whose large files are at `storage`.
fn resolve(id: &str, commits: &[Commit], storage: &str, head: &str) -> Vec<u8> {
    let refusal =
        |status: &str, code: &str, more: &str| short_reply(status, &format!("x-error-code: {code}\r\n{more}"));
    let cached = path(head).strip_prefix(&format!("/api/resolve-cache/{id}/"));
    let Some(rest) = cached.or(path(head).strip_prefix(&format!("/{id}/resolve/"))) else {
        // The Hub does not tell a stranger whether a private repository exists.
        return refusal(
            if head.contains("authorization:") { "404 Not Found" } else { "401 Unauthorized" },
            "RepoNotFound",
            "",
        );
    };
    let (revision, file) = rest.split_once('/').unwrap();
    let is_meant = |commit: &&Commit| {
        escaped(commit.reference) == revision || revision.len() >= 7 && commit.hash.starts_with(revision)
    };
    let Some(commit) = commits.iter().find(is_meant) else { return refusal("404 Not Found", "RevisionNotFound", "") };
    let known = format!("x-repo-commit: {}\r\nratelimit: \"resolvers\";r=2999;t=300\r\n", commit.hash);
    let Some((name, bytes)) = commit.files.iter().find(|(name, _)| escaped(name).replace("%2f", "/") == file) else {
        return refusal("404 Not Found", "EntryNotFound", &known);
    };
    // A small file's ETag is its hash in git. Clients take that for a mere name, so any forty digits will do.
    let hash = sha256(bytes);
    if [".safetensors", ".bin", ".parquet"].iter().any(|ending| name.ends_with(ending)) {
        let linked = format!("x-linked-etag: \"{hash}\"\r\nx-linked-size: {}\r\n", bytes.len());
        short_reply("302 Found", &format!("{known}{linked}location: {storage}/{hash}?signature=x\r\n"))
    } else if cached.is_none() {
        let place = format!("/api/resolve-cache/{id}/{}/{file}?etag=x", commit.hash);
        short_reply(
            "307 Temporary Redirect",
            &format!("{known}x-linked-etag: \"{}\"\r\nlocation: {place}\r\n", &hash[..40]),
        )
    } else {
        reply("200 OK", &format!("{known}etag: W/\"{}\"\r\n", &hash[..40]), bytes.len(), bytes)
    }
}

impl Hub {
    /// Serves the repository `id`, which starts with `datasets/` for a dataset.
    pub fn start(id: &'static str, commits: Vec<Commit>) -> Self {
        Self::with_faults(id, commits, |_, _, right| right)
    }

    /// `fault` is given what [`serve`] gives and the right answer, of the Hub or of its storage, and may send another.
    pub fn with_faults(
        id: &'static str,
        commits: Vec<Commit>,
        fault: impl Fn(&str, usize, Vec<u8>) -> Vec<u8> + Send + Sync + 'static,
    ) -> Self {
        let files = commits.iter().flat_map(|commit| commit.files.values());
        let stored: BTreeMap<String, Vec<u8>> = files.map(|bytes| (sha256(bytes), bytes.clone())).collect();
        let fault = Arc::new(fault);
        let storage_fault = Arc::clone(&fault);
        let (storage, storage_log) = serve(move |head, before| {
            let from = head.split("range: bytes=").nth(1).map(|rest| rest.split('-').next().unwrap().parse().unwrap());
            let bytes = &stored[&path(head)[1..]][from.unwrap_or(0)..];
            let status = if from.is_some() { "206 Partial Content" } else { "200 OK" };
            storage_fault(head, before, reply(status, "", bytes.len(), bytes))
        });
        let (address, log) = serve(move |head, before| fault(head, before, resolve(id, &commits, &storage, head)));
        Self { address, log, storage_log }
    }

    pub fn requests(&self) -> usize {
        self.log.lock().unwrap().len()
    }
}
