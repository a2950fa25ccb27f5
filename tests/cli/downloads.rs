//! Downloads, from a hub of the test's own on the loopback address.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};

use sha2::{Digest, Sha256};

use crate::workspace::{Workspace, model};

type Log = Arc<Mutex<Vec<String>>>;

/// Serves what `answer` gives for each request's head, in lower case, and the number of such requests before it.
pub fn serve(answer: impl Fn(&str, usize) -> Vec<u8> + Send + 'static) -> (String, Log) {
    let (listener, log) = (TcpListener::bind("127.0.0.1:0").unwrap(), Log::default());
    let (address, seen) = (format!("http://{}", listener.local_addr().unwrap()), Arc::clone(&log));
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let lines: Vec<String> =
                BufReader::new(&stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
            let (head, mut seen) = (lines.join("\n").to_lowercase(), seen.lock().unwrap());
            let reply = answer(&head, seen.iter().filter(|other| other.lines().next() == head.lines().next()).count());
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

fn requested(head: &str) -> Option<(&str, Vec<u8>)> {
    let name = head.split(' ').nth(1)?.rsplit('/').next()?;
    Some((name, std::fs::read(format!("{}/{name}", model("bert"))).ok()?))
}

/// A hub that describes each file, and sends its reader to `store` for the bytes.
fn hub(store: String) -> (String, Log) {
    serve(move |head, _| {
        let Some((name, bytes)) = requested(head) else { return reply("404 Not Found", "", 0, b"") };
        let hash: String = Sha256::digest(&bytes).iter().map(|byte| format!("{byte:02x}")).collect();
        reply(
            "302 Found",
            &format!(
                "location: {store}/{name}\r\nx-linked-etag: \"{hash}\"\r\nx-linked-size: {}\r\nx-repo-commit: abc123\r\n",
                bytes.len()
            ),
            0,
            b"",
        )
    })
}

fn plan(here: &Workspace, endpoint: &str, status: i32) -> String {
    let mut command = here.command("plan --data data.csv --model some/bert");
    command
        .env_remove("HF_HUB_OFFLINE")
        .env("HF_ENDPOINT", endpoint)
        .env("HF_TOKEN", "made-up")
        .env("NO_PROXY", "127.0.0.1");
    Workspace::finish(command, status).1
}

#[test]
fn a_download_retries_resumes_fills_the_standard_cache_and_keeps_its_token() {
    let (store, store_log) = serve(|head, before| {
        let (_, bytes) = requested(head).unwrap();
        let from =
            head.split("range: bytes=").nth(1).map(|rest| rest.split('-').next().unwrap().parse::<usize>().unwrap());
        match (before, from) {
            (0, _) => reply("503 Busy", "", 0, b""),
            (_, None) => reply("200 OK", "", bytes.len(), &bytes[..bytes.len() / 2]),
            (_, Some(from)) => reply("206 Partial Content", "", bytes.len() - from, &bytes[from..]),
        }
    });
    let (here, (hub, hub_log)) = (Workspace::new(), hub(store));
    plan(&here, &hub, 0);
    let cached = here.path("hub/hub/models--some--bert/snapshots/abc123/model.safetensors");
    assert!(std::fs::read(cached).unwrap() == std::fs::read(format!("{}/model.safetensors", model("bert"))).unwrap());
    assert!(hub_log.lock().unwrap().iter().all(|head| head.contains("authorization: bearer made-up")));
    assert!(store_log.lock().unwrap().iter().all(|head| !head.contains("made-up")));

    let requests = hub_log.lock().unwrap().len();
    plan(&here, &hub, 0);
    assert_eq!(hub_log.lock().unwrap().len(), requests);
}

#[test]
fn a_damaged_download_is_never_kept() {
    let (store, _) = serve(|head, _| {
        requested(head).map(|(_, bytes)| reply("200 OK", "", bytes.len(), &vec![b' '; bytes.len()])).unwrap()
    });
    let here = Workspace::new();
    assert!(plan(&here, &hub(store).0, 1).contains("arrived damaged"));
    assert!(here.files("hub").iter().all(|(_, bytes)| bytes.is_empty()));
}

#[test]
fn a_hub_that_does_not_answer_or_refuses_is_explained() {
    let here = Workspace::new();
    let said = plan(&here, &serve(|_, _| Vec::new()).0, 1);
    assert!(
        said.contains("cannot download config.json of some/bert: no answer")
            && said.contains("help: check the network"),
        "{said}"
    );
    assert!(plan(&here, &serve(|_, _| reply("401 Unauthorized", "", 0, b"")).0, 2).contains("set HF_TOKEN"));
}
