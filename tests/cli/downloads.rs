//! Downloads of models, from a hub of the test's own on the loopback address.

pub mod hub;

use std::fs;
use std::path::Path;
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::workspace::{Workspace, model};
use hub::{Commit, Hub, serve, short_reply};

const PREPARE: &str = "run --data data.csv --model some/bert --until prepare";
const CACHED: &str = "hub/hub/models--some--bert";

/// The command `line`, with `endpoint` as its hub and none of this machine's own settings for downloads.
pub fn connected(here: &Workspace, endpoint: &str, line: &str) -> Command {
    let mut command = here.command(line);
    for (name, _) in std::env::vars_os() {
        let upper = name.to_string_lossy().to_uppercase();
        if upper.ends_with("_PROXY") || ["HF_", "HUGGING", "TRANSFORMERS_"].iter().any(|start| upper.starts_with(start))
        {
            command.env_remove(name);
        }
    }
    command.env_remove("HF_HUB_OFFLINE").env("HF_HOME", here.path("hub")).env("HF_ENDPOINT", endpoint);
    command
}

/// Deletes the file or folder that an error's help says to delete.
#[track_caller]
pub fn delete_as_advised(said: &str) {
    let help = said.split("help: ").nth(1).unwrap();
    let path = Path::new(help.split("delete ").nth(1).expect(said).split(' ').next().unwrap());
    if path.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) }.unwrap();
}

fn file(name: &str) -> Vec<u8> {
    fs::read(format!("{}/{name}", model("bert"))).unwrap()
}

/// The tiny BERT, and any `more` files or other contents for its own.
fn bert(digit: char, reference: &'static str, more: &[(&str, &[u8])]) -> Commit {
    let own = ["config.json", "model.safetensors", "vocab.txt"].map(|name| (name, file(name)));
    Commit::new(digit, reference, own.into_iter().chain(more.iter().map(|&(name, bytes)| (name, bytes.to_vec()))))
}

fn plain_hub() -> Hub {
    Hub::start("some/bert", vec![bert('a', "main", &[])])
}

fn faulty_hub(fault: impl Fn(&str, usize, Vec<u8>) -> Vec<u8> + Send + Sync + 'static) -> Hub {
    Hub::with_faults("some/bert", vec![bert('a', "main", &[])], fault)
}

fn snapshot(name: &str) -> String {
    format!("{CACHED}/snapshots/{}/{name}", "a".repeat(40))
}

/// What a study says on standard error as it loads the model, with these variables set.
#[track_caller]
fn prepare(here: &Workspace, endpoint: &str, variables: &[(&str, &str)], status: i32) -> String {
    let mut command = connected(here, endpoint, PREPARE);
    command.envs(variables.iter().copied());
    Workspace::finish(command, status).1
}

#[track_caller]
fn assert_says(said: &str, words: &[&str]) {
    assert!(words.iter().all(|word| said.contains(word)), "{words:?} are not all in: {said}");
}

#[test]
fn a_download_retries_resumes_fills_the_standard_cache_and_keeps_its_token() {
    let hub = faulty_hub(|head, before, right| match before {
        0 if head.contains("?signature") => short_reply("503 Busy", ""),
        1 if head.contains("?signature") => right[..right.len() / 2].to_vec(),
        0 if head.contains("/resolve-cache/") => right[..right.len() - 9].to_vec(),
        _ => right,
    });
    let (here, token) = (Workspace::new(), [("HF_TOKEN", "made-up")]);
    prepare(&here, &hub.address, &token, 0);
    for name in ["config.json", "model.safetensors", "vocab.txt"] {
        assert!(fs::read(here.path(&snapshot(name))).unwrap() == file(name), "{name}");
    }
    assert_eq!(here.read(&format!("{CACHED}/refs/main")), "a".repeat(40));
    assert!(hub.log.lock().unwrap().iter().all(|head| head.contains("authorization: bearer made-up")));
    let stored = hub.storage_log.lock().unwrap().clone();
    assert!(stored.iter().all(|head| !head.contains("made-up")) && stored[2].contains("range: bytes="));

    let requests = hub.requests();
    prepare(&here, &hub.address, &token, 0);
    assert_eq!(hub.requests(), requests);
}

#[test]
fn a_model_that_was_renamed_is_followed() {
    let hub = Hub::with_faults("new/bert", vec![bert('a', "main", &[])], |head, _, right| {
        match head.split(' ').nth(1).unwrap().strip_prefix("/some/") {
            Some(rest) => short_reply("307 Temporary Redirect", &format!("location: /new/{rest}\r\n")),
            None => right,
        }
    });
    let here = Workspace::new();
    prepare(&here, &hub.address, &[], 0);
    assert!(fs::read(here.path(&snapshot("vocab.txt"))).unwrap() == file("vocab.txt"));
}

#[test]
fn a_damaged_download_is_never_kept() {
    let hub = faulty_hub(|head, _, mut right| {
        *right.last_mut().unwrap() ^= u8::from(head.contains("?signature"));
        right
    });
    let here = Workspace::new();
    assert_says(&prepare(&here, &hub.address, &[], 1), &["model.safetensors of some/bert: the file arrived damaged"]);
    assert!(here.files("hub").iter().all(|(_, bytes)| bytes.len() < file("model.safetensors").len()));
}

#[test]
fn a_hub_that_does_not_answer_or_refuses_is_explained() {
    let here = Workspace::new();
    let said = prepare(&here, &serve(|_, _| Vec::new()).0, &[], 1);
    assert_says(&said, &["cannot download config.json of some/bert: no answer", "help: check the network"]);
    let other = Hub::start("other/bert", Vec::new());
    for token in ["", "made-up"] {
        assert_says(&prepare(&here, &other.address, &[("HF_TOKEN", token)], 2), &["check the name", "set HF_TOKEN"]);
    }
    for (header, advice) in [
        ("x-error-code: GatedRepo", "accept its terms"),
        ("x-error-message: Invalid credentials in Authorization header", "is not valid: replace or remove it"),
    ] {
        let (address, _) = serve(move |_, _| short_reply("401 Unauthorized", &format!("{header}\r\n")));
        assert_says(&prepare(&here, &address, &[], 2), &[advice]);
    }
    assert_says(&prepare(&here, "no scheme", &[], 2), &["is not a web address", "HF_ENDPOINT"]);
}

#[test]
fn a_busy_hub_is_waited_for_as_long_as_it_asks() {
    let requests = AtomicUsize::new(0);
    let hub = faulty_hub(move |_, _, right| match requests.fetch_add(1, Ordering::Relaxed) {
        0 => short_reply("429 Too Many Requests", "ratelimit: \"resolvers\";r=0;t=2\r\n"),
        1..5 => short_reply("429 Too Many Requests", "retry-after: 1\r\n"),
        _ => right,
    });
    let said = prepare(&Workspace::new(), &hub.address, &[], 0);
    let waits = ["waiting 2 seconds ", "waiting 1 second "].map(|wait| said.matches(wait).count());
    assert!(waits == [1, 4] && said.contains("429 Too Many Requests"), "{said}");

    let (address, log) = serve(|_, _| short_reply("429 Too Many Requests", "retry-after: 3600\r\n"));
    assert_says(&prepare(&Workspace::new(), &address, &[], 1), &["again in 3,600 seconds", "HF_TOKEN"]);
    assert_eq!(log.lock().unwrap().len(), 1);
}

#[test]
fn only_the_hubs_word_that_a_file_is_absent_is_remembered() {
    let marker = |name: &str| format!("{CACHED}/.no_exist/{}/{name}", "a".repeat(40));
    for (code, status) in [("", 2), ("x-error-code: RevisionNotFound\r\n", 2), ("x-error-code: Other\r\n", 1)] {
        let hub = faulty_hub(move |head, before, right| match before {
            0 if head.starts_with("head") && head.contains("/model.safetensors ") => short_reply("404 Not Found", code),
            _ => right,
        });
        let here = Workspace::new();
        prepare(&here, &hub.address, &[], status);
        assert!(here.path(&marker("tokenizer.json")).exists() && !here.path(&marker("model.safetensors")).exists());
        prepare(&here, &hub.address, &[], 0);
    }
}

#[test]
fn a_mirror_that_gives_no_reason_for_its_404s_still_serves_a_model() {
    let hub = faulty_hub(
        |_, _, right| if right.starts_with(b"HTTP/1.1 404") { short_reply("404 Not Found", "") } else { right },
    );
    let here = Workspace::new();
    prepare(&here, &hub.address, &[], 0);
    assert!(!here.path(&format!("{CACHED}/.no_exist")).exists());
}

#[test]
fn the_advice_for_a_damaged_cached_file_cures_it() {
    let hub = Hub::start("some/bert", vec![bert('a', "main", &[("tokenizer_config.json", b"{}")])]);
    let (here, mut weights) = (Workspace::new(), file("model.safetensors"));
    prepare(&here, &hub.address, &[], 0);
    // This file still reads as a checkpoint, with one wrong weight.
    *weights.last_mut().unwrap() ^= 1;
    let blank = vec![b' '; file("config.json").len()];
    for (name, damaged) in [
        ("config.json", &blank[..]),
        ("tokenizer_config.json", b"{"),
        ("vocab.txt", b""),
        ("model.safetensors", &weights[..100]),
        ("model.safetensors", &weights),
    ] {
        let right = fs::read(here.path(&snapshot(name))).unwrap();
        here.write(&snapshot(name), damaged);
        delete_as_advised(&prepare(&here, &hub.address, &[], 2));
        prepare(&here, &hub.address, &[], 0);
        assert!(fs::read(here.path(&snapshot(name))).unwrap() == right, "{name}");
    }
    // The weights were downloaded again only when they were the damaged file.
    assert_eq!(hub.storage_log.lock().unwrap().len(), 3);
}

#[test]
fn the_token_is_found_where_huggingface_hub_finds_it() {
    let (here, (address, log)) = (Workspace::new(), serve(|_, _| short_reply("401 Unauthorized", "")));
    here.write("hub/token", "from-home\n");
    here.write("secret", "from-path\r\n");
    here.write("empty", "\n");
    let home = here.path("").display().to_string();
    for (variables, token) in [
        (&[("HF_TOKEN", "")][..], Some("from-home")),
        (&[("HF_TOKEN_PATH", "~/secret"), ("HOME", &home)], Some("from-path")),
        (&[("HF_TOKEN_PATH", "empty")], None),
        (&[("HUGGING_FACE_HUB_TOKEN", "older")], Some("older")),
        (&[("HUGGING_FACE_HUB_TOKEN", "older"), ("HF_TOKEN", " newer\n")], Some("newer")),
        (&[("HF_HUB_DISABLE_IMPLICIT_TOKEN", "true")], None),
    ] {
        prepare(&here, &address, variables, 2);
        let head = log.lock().unwrap().pop().unwrap();
        assert_eq!(head.lines().find_map(|line| line.strip_prefix("authorization: bearer ")), token, "{variables:?}");
    }
}

#[test]
fn the_cache_is_where_huggingface_hub_has_it_and_either_switch_keeps_it_offline() {
    let (here, hub) = (Workspace::new(), plain_hub());
    let home = here.path("home").display().to_string();
    for (variables, folder) in [
        (&[("HF_HOME", "~/a")][..], "home/a/hub"),
        (&[("HF_HOME", ""), ("XDG_CACHE_HOME", "$HOME/b")], "home/b/huggingface/hub"),
        (&[("HUGGINGFACE_HUB_CACHE", "${HOME}/c")], "home/c"),
        (&[("HUGGINGFACE_HUB_CACHE", "~/c"), ("HF_HUB_CACHE", "~/d")], "home/d"),
    ] {
        prepare(&here, &hub.address, &[variables, &[("HOME", &home)]].concat(), 0);
        assert!(here.path(folder).join("models--some--bert/refs/main").is_file(), "{variables:?}");
    }
    let requests = hub.requests();
    for variable in ["HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE"] {
        assert_says(&prepare(&here, &hub.address, &[(variable, "Yes")], 2), &[&format!("{variable} is set")]);
    }
    assert_eq!(hub.requests(), requests);
}

#[test]
fn a_proxy_that_cannot_be_used_is_named_and_never_bypassed() {
    let (here, hub, (proxy, log)) = (Workspace::new(), plain_hub(), serve(|_, _| short_reply("407 Who Are You", "")));
    let [socks, private] = ["socks5://me:secret@", "http://me:secret@"].map(|start| proxy.replace("http://", start));
    let through = format!("through the proxy {} that http_proxy names", proxy.trim_start_matches("http://"));
    for (variables, status, words) in [
        (&[("ALL_PROXY", socks.as_str())][..], 2, "ALL_PROXY names a SOCKS proxy at 127.0.0.1"),
        (&[("HTTP_PROXY", "not a proxy")], 2, "HTTP_PROXY is not the address of a proxy"),
        (&[("ALL_PROXY", &socks), ("http_proxy", &private)], 1, &through),
    ] {
        let said = prepare(&here, &hub.address, variables, status);
        assert!(said.contains(words) && !said.contains("secret"), "{said}");
    }
    assert!(hub.requests() == 0 && log.lock().unwrap()[0].starts_with("connect 127.0.0.1:"));
    prepare(&here, &hub.address, &[("ALL_PROXY", &socks), ("NO_PROXY", "localhost, 127.0.0.1")], 0);
}

fn one_trial(here: &Workspace) {
    here.edit(r#"["none", "duplicate", "eda"]"#, r#"["none"]"#);
    here.edit(r#"[20, "full"]"#, "[20]");
    here.edit(
        "configs = 3, search_seeds = 2, final_seeds = 4, keep = 3",
        "configs = 1, search_seeds = 1, final_seeds = 1, keep = 1",
    );
}

#[test]
fn a_revision_chooses_the_weights_and_the_manifest_records_its_commit() {
    let mut older = file("model.safetensors");
    *older.last_mut().unwrap() ^= 1;
    let commits = vec![bert('a', "main", &[]), bert('b', "release/v1", &[("model.safetensors", &older)])];
    let (here, hub) = (Workspace::new(), Hub::start("some/bert", commits));
    one_trial(&here);
    let study = here.read("s.toml");
    let run = |id: &str, key: &str, status: i32| {
        here.write("s.toml", study.replace(&format!("'{}'", model("bert")), &format!("'{id}'\nname = 'bert'\n{key}")));
        Workspace::finish(connected(&here, &hub.address, "run s.toml"), status).1
    };
    let recorded = || here.json_file("results/s/manifest.json")["study"]["setup"]["models"][0]["commit"].clone();

    run("some/bert", "revision = 'release/v1'", 0);
    assert_eq!(recorded(), "b".repeat(40));
    assert!(
        fs::read(here.path(&snapshot("model.safetensors").replace(&"a".repeat(40), &"b".repeat(40)))).unwrap() == older
    );
    assert_says(&run("some/bert", "", 2), &["a change in the weights of the model bert"]);

    // A manifest without the commit continues too, under any name for the same weights.
    let mut manifest = here.json_file("results/s/manifest.json");
    manifest["study"]["setup"]["models"][0].as_object_mut().unwrap().remove("commit").unwrap();
    here.write("results/s/manifest.json", manifest.to_string());
    let seconds = here.column("results/s", "seconds");
    for digits in [7, 40] {
        run("some/bert", &format!("revision = '{}'", "b".repeat(digits)), 0);
        assert_eq!((recorded(), here.column("results/s", "seconds")), ("b".repeat(40).into(), seconds.clone()));
    }

    assert_says(
        &run("some/bert", "revision = 'v9'", 2),
        &["some/bert: it has no revision v9", "branches, tags or commits"],
    );
    assert_says(&run("some/bert", "revision = '../v1'", 2), &["cannot be a revision"]);
    assert_says(&run(&model("bert"), "revision = 'main'", 2), &["is a folder, which has no revisions"]);
    assert_says(&run("cnn", "revision = 'main'", 2), &["s.toml, line 12: `revision`"]);
}

#[test]
fn the_papers_checkpoints_in_pytorchs_old_format_download_and_run() {
    let published = |folder: &str| {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/reference/checkpoints").join(folder);
        let files = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap());
        let files = files.map(|entry| (entry.file_name().into_string().unwrap(), fs::read(entry.path()).unwrap()));
        Hub::start("some/model", vec![Commit::new('a', "main", files)])
    };
    let translate = "augment few.txt --method bt --forward some/model --backward some/model -o out.csv";
    for (folder, line, answer) in [
        ("encoders/xlnet", "run s.toml", "No augmentation"),
        ("translators/marian", translate, "1 new row"),
        ("translators/fsmt", translate, "1 new row"),
    ] {
        let here = Workspace::new();
        here.write("few.txt", "It rains.\n");
        one_trial(&here);
        here.edit(&model("bert"), "some/model");
        assert_says(&Workspace::finish(connected(&here, &published(folder).address, line), 0).0, &[answer]);
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_cache_without_locks_is_filled_all_the_same() {
    let (here, hub) = (Workspace::new(), plain_hub());
    let library = crate::clusters::fake_flock(&here, -1);
    prepare(&here, &hub.address, &[("LD_PRELOAD", library.to_str().unwrap())], 0);
    assert!(fs::read(here.path(&snapshot("model.safetensors"))).unwrap() == file("model.safetensors"));
}

#[test]
fn the_card_of_a_saved_model_names_its_base_on_the_hub() {
    let (here, hub) = (crate::saving::saveable(), plain_hub());
    here.edit(&model("bert"), "some/bert");
    Workspace::finish(connected(&here, &hub.address, "run s.toml --save m"), 0);
    assert!(here.read("m/README.md").starts_with("---\nbase_model: \"some/bert\"\n"));
}
