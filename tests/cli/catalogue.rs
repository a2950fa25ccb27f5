//! Datasets by name and by address, from folders and from servers of the test's own.

use serde_json::{Value, json};

use crate::downloads::connected;
use crate::downloads::hub::{Commit, Hub, reply, serve};
use crate::workspace::{Workspace, csv, examples, shared};

/// Runs `line` with `server` as both the hub and the mirror.
fn online(here: &Workspace, server: &str, line: &str, status: i32) -> (String, String) {
    let mut command = connected(here, server, line);
    command.env("AUGSTUDY_MIRROR", server);
    Workspace::finish(command, status)
}

#[test]
fn a_name_is_read_from_a_data_folder_and_mnli_is_split_by_premise() {
    let here = Workspace::new();
    let pair = |nth: usize| {
        format!(
            "{}\n",
            json!({"sentence1": format!("premise {}", nth / 3), "sentence2": format!("so {nth}"), "gold_label": nth % 3})
        )
    };
    here.write("copies/mnli/train.sample.jsonl.gz", (0..90).map(pair).collect::<String>());
    here.write("copies/mnli/dev_matched.jsonl.gz", (90..120).map(pair).collect::<String>());
    let found = here.json("inspect mnli --data-dir copies");
    assert!(found["rows"] == 120 && found["notes"].to_string().contains("OANC licence"), "{found}");

    here.edit("path = \"data.csv\"", "name = 'mnli'");
    let mut command = here.command("run s.toml --until prepare");
    command.env("AUGSTUDY_DATA", "copies");
    Workspace::finish(command, 0);
    let facts = &here.json_file("results/s/extras/datasets.json")["mnli"];
    for rows in
        ["test_rows", "validation_rows"].map(|name| serde_json::from_value::<Vec<usize>>(facts[name].clone()).unwrap())
    {
        assert!(rows.len() == 30 && rows.iter().all(|row| (0..3).all(|nth| rows.contains(&(row / 3 * 3 + nth)))));
    }
    here.run("init mnli --data-dir copies");
    here.write("mnli.toml", here.read("mnli.toml").replace("google/bert_uncased_L-2_H-128_A-2", "cnn"));
    here.run("plan mnli.toml --data-dir copies");

    here.refuses("run s.toml", &["cannot download", "HF_HUB_OFFLINE", "--data-dir"]);
    here.refuses("run s.toml --data-dir nowhere", &["nowhere does not exist"]);
    here.edit("'mnli'", "'mnlj'");
    here.refuses("run s.toml", &["not in the catalogue", "relation_extraction"]);
}

#[test]
fn a_download_with_another_hash_is_never_kept() {
    let (here, (server, _)) = (Workspace::new(), serve(|_, _| reply("200 OK", "", 335_858, &[b'x'; 335_858])));
    assert!(online(&here, &server, "inspect trec", 1).1.contains("train_5500.label of trec: the file arrived damaged"));
    assert!(here.files("cache").iter().all(|(_, bytes)| bytes.is_empty()));
}

#[test]
fn a_file_on_the_hub_is_downloaded_once_into_the_standard_cache() {
    let commit = Commit::new('a', "v2", [("all/té.csv", csv(&examples(120)))]);
    let Hub { address: server, log, .. } = Hub::start("datasets/some/reviews", vec![commit]);
    let (here, address) = (Workspace::new(), "hf://datasets/some/reviews@v2/all/té.csv");
    let found: Value =
        serde_json::from_str(&online(&here, &server, &format!("inspect {address} --json"), 0).0).unwrap();
    assert_eq!(found["digest"], here.json("inspect data.csv")["digest"]);
    assert_eq!(
        here.read(&format!("hub/hub/datasets--some--reviews/snapshots/{}/all/té.csv", "a".repeat(40))),
        here.read("data.csv")
    );
    let requests = log.lock().unwrap().len();
    here.edit("data.csv", address);
    here.write("elsewhere/s.toml", here.read("s.toml"));
    online(&here, &server, "plan elsewhere/s.toml", 0);
    assert_eq!(log.lock().unwrap().len(), requests);

    assert!(online(&here, &server, "inspect hf://datasets/some/reviews@v2/other.csv", 2).1.contains("cannot be found"));
    for address in
        ["hf://datasets/some/reviews/../../x.csv", "hf://datasets/some/reviews@../x.csv", "hf://some/reviews"]
    {
        here.refuses(&format!("inspect {address}"), &["hf://datasets/OWNER/NAME/PATH"]);
    }
}

#[test]
fn the_hubs_own_parquet_copy_of_a_dataset_is_read_and_a_damaged_one_is_fetched_again() {
    let (here, file) = (Workspace::new(), "default/train/0000.parquet");
    here.run("augment data.csv --method duplicate -o copy.parquet");
    let bytes = std::fs::read(here.path("copy.parquet")).unwrap();
    let hub = Hub::start("datasets/some/reviews", vec![Commit::new('b', "refs/convert/parquet", [(file, &bytes)])]);
    let inspect = |revision: &str, status| {
        online(&here, &hub.address, &format!("inspect hf://datasets/some/reviews@{revision}/{file} --json"), status)
    };
    let digest = here.json("inspect data.csv")["digest"].to_string();
    assert!(inspect("refs/convert/parquet", 0).0.contains(&digest));
    assert_eq!(here.read("hub/hub/datasets--some--reviews/refs/refs/convert/parquet"), "b".repeat(40));

    here.write(&format!("hub/hub/datasets--some--reviews/snapshots/{}/{file}", "b".repeat(40)), &bytes[1..]);
    crate::downloads::delete_as_advised(&inspect("refs%2Fconvert%2Fparquet", 2).1);
    assert!(inspect("refs%2Fconvert%2Fparquet", 0).0.contains(&digest));
}

#[test]
#[ignore = "needs ../shared"]
fn the_papers_datasets_are_found_by_name_and_match_their_hashes() {
    let here = Workspace::new();
    std::os::unix::fs::symlink(shared(), here.path("d")).unwrap();
    let counts = [
        ("sst2", 9613),
        ("subj", 10_000),
        ("rt", 10_662),
        ("mnli", 20_286),
        ("stsb", 8628),
        ("trec", 5952),
        ("squad", 15_627),
        ("newsqa", 4212),
        ("nq", 4033),
        ("duorc", 1501),
        ("race", 674),
        ("relation_extraction", 2948),
    ];
    for (name, rows) in counts {
        let found = here.json(&format!("inspect {name} --data-dir d"));
        assert!(found["rows"] == rows && !found["notes"].to_string().contains("phrases"), "{found}");
    }
    assert!(here.run("inspect d/sst2/glue/train.sample.tsv").contains("leak across random splits"));
    assert!(!here.run("inspect d/sst2/glue/dev.tsv").contains("leak"));

    let (server, _) = serve(|head, _| {
        let path = head.split(' ').nth(1).unwrap().replace("trec_10", "TREC_10");
        let bytes = std::fs::read(shared().join(&path[1..])).unwrap_or_else(|_| {
            let mut tar = tar::Builder::new(flate2::write::GzEncoder::new(Vec::new(), Default::default()));
            tar.append_dir_all("inside", shared().join("subj")).unwrap();
            tar.into_inner().unwrap().finish().unwrap()
        });
        reply("200 OK", "", bytes.len(), &bytes)
    });
    for name in ["sst2", "trec", "subj"] {
        online(&here, &server, &format!("inspect {name}"), 0);
        assert_eq!(
            here.json(&format!("inspect {name}"))["digest"],
            here.json(&format!("inspect {name} --data-dir d"))["digest"]
        );
    }
}
