//! What results of the earlier formats need in order to open and to go on.
//!
//! Format 1 had phrases as the keys of a manifest's `bases`. Under the rounds of format 2, each arm had a search of its
//! own. Those rounds go on in that way, because their trials cannot be turned into those of a shared search.

use std::collections::BTreeMap;

use serde_json::Value;

use super::basis::Basis;
use crate::study::{Design, Kind, Protocol, Search, Study};

/// The bases of a manifest of format 1, whose keys were phrases, under today's keys.
pub fn bases_of_format_1(old: &BTreeMap<String, Value>) -> BTreeMap<String, Value> {
    let names = |prefix: &'static str| old.keys().filter_map(move |key| key.strip_prefix(prefix));
    let mut keys = vec![("the seed".to_owned(), Basis::Seed)];
    keys.extend(names("the dataset ").map(|name| (format!("the dataset {name}"), Basis::Dataset(name))));
    keys.extend(names("the arm ").map(|name| (format!("the arm {name}"), Basis::Arm(name))));
    for model in names("the model ") {
        keys.push((format!("the model {model}"), Basis::Model(model)));
        keys.extend(
            names("the arm ").map(|arm| (format!("the search of {arm} for {model}"), Basis::Search { model, arm })),
        );
    }
    keys.into_iter().filter_map(|(phrase, basis)| Some((basis.key(), old.get(&phrase)?.clone()))).collect()
}

/// If `stored` is the design of rounds of format 2, gives `study` with that design's values in place of today's
/// defaults. Whatever the user wrote stays, so a change to it is still noticed.
pub fn study_of_format_2(study: &Study, stored: &Design) -> Option<Study> {
    let setup = stored.setup.as_ref().filter(|_| stored.searches_apart() && study.protocol.kind == Kind::Rounds)?;
    let mut continued = Study { searches_apart: true, has_default_arms: false, ..study.clone() };
    if study.has_default_arms {
        let written = |name: &String| study.arms.iter().find(|arm| arm.name == *name);
        continued.arms = setup.arms.iter().map(|arm| written(&arm.name).unwrap_or(arm).clone()).collect();
    }
    for dataset in &mut continued.datasets {
        let stored = setup.datasets.iter().find(|stored| stored.name == dataset.name);
        dataset.metric = dataset.metric.or(stored.map(|stored| stored.metric));
    }
    if study.scratch {
        let rounds = study.protocol.rounds;
        continued.protocol =
            Protocol { rounds, max_rounds: rounds.unwrap_or(stored.protocol.max_rounds), ..stored.protocol };
        let epochs = setup.models.first().and_then(|model| model.search.0.get("epochs"));
        continued.search =
            epochs.map_or_else(Search::default, |own| Search::of([("epochs", own.clone())])).under(&study.search);
    }
    Some(continued)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn every_basis_of_format_1_keeps_its_value_whatever_its_name() {
        let old = json!({"the seed": 1, "the dataset a/b": 2, "the model m for x": 3, "the arm one for all": 4,
            "the search of one for all for m for x": 5});
        let new = json!({"seed": 1, "dataset/a%2Fb": 2, "model/m for x": 3, "arm/one for all": 4,
            "search/m for x/one for all": 5});
        assert_eq!(json!(bases_of_format_1(&serde_json::from_value(old).unwrap())), new);
    }
}
