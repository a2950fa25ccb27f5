//! A model of the study with its trainer. This is the one place that knows which kinds of trainer there are.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::{Value, json};

use super::data::Data;
#[cfg(feature = "train")]
use crate::finetune::Network;
use crate::study::{Dimension, ModelSetup, ModelSpec, Search, Study};
use crate::system::error::Result;
use crate::system::hash;
use crate::train::{Command, Effort, Needs, Trainer};

/// What a worker of a user's own trainer is taken to need, in bytes.
const UNKNOWN_MEMORY: u64 = 2 << 30;

pub struct Loaded {
    pub setup: ModelSetup,
    pub trainer: Arc<dyn Trainer>,
    pub needs: Needs,
    /// What its trials depend on, besides their search.
    pub basis: Value,
    /// The trainer again, if it is a network of ours. The stages of BoBA are built on that.
    #[cfg(feature = "train")]
    pub network: Option<Arc<Network>>,
}

impl Loaded {
    /// `threads` are the cores that each worker has to itself.
    pub fn new(study: &Study, spec: &ModelSpec, datasets: &[Data], threads: usize) -> Result<Self> {
        let (trainer, files): (Arc<dyn Trainer>, _) = match (&spec.command, spec.own_trainer()) {
            (Some(line), _) => {
                let command = Command::new(line, spec, threads);
                let files = command.digest();
                (Arc::new(command), files)
            }
            (None, Some(trainer)) => (trainer, String::new()),
            (None, None) => return Self::network(study, spec, datasets),
        };
        // The ranges of a study without a file are for our own networks, but for the dose.
        let mut shared = study.search.clone();
        shared.0.retain(|name, _| !study.scratch || name == "dose");
        let doses = Search::of([("dose", Dimension::List(vec![0.5, 1.0, 1.5, 2.0]))]);
        let setup = ModelSetup {
            name: spec.name.clone(),
            id: String::new(),
            command: spec.command.clone(),
            commit: None,
            digest: hash::digest([spec.command.as_ref().unwrap_or(&spec.name)]),
            parameters: 0,
            vocabulary: 0,
            training: None,
            search: doses.under(&shared).under(&spec.search).with_log_scales(),
            cut_texts: BTreeMap::new(),
        };
        let efforts = vec![Effort { inputs: 1.0, cost: 1.0 }; datasets.len()];
        Ok(Self {
            basis: json!({"command": spec.command, "files": files}),
            needs: Needs { shared_memory: 0, worker_memory: UNKNOWN_MEMORY, is_small: false, efforts },
            setup,
            trainer,
            #[cfg(feature = "train")]
            network: None,
        })
    }

    /// Whether the trainer is the user's own. Its errors then stop the study, and an edit of it has to be looked for.
    pub fn is_users_own(&self) -> bool {
        self.setup.training.is_none()
    }

    #[cfg(feature = "train")]
    fn network(study: &Study, spec: &ModelSpec, datasets: &[Data]) -> Result<Self> {
        use crate::study::TaskKind;

        let inputs = datasets.iter().map(|data| (&data.dataset, &data.split, super::data::answering(study, [data])));
        let network = Arc::new(Network::load(spec, &Vec::from_iter(inputs), study.shares_recipe())?);
        let mut setup = network.setup(spec, datasets.iter().map(|data| &data.setup.name));

        let (first, questions) = (&datasets[0], datasets[0].dataset.task == TaskKind::Qa);
        // A context is tens of sentences, so the paper's epochs would be far too many.
        let few_epochs = Search::of([("epochs", Dimension::Range([1.0, if study.scratch { 2.0 } else { 4.0 }]))]);
        if study.shares_recipe() {
            // The search finds the length of training, unless the study gives one.
            setup.search.0.remove("epochs");
        } else if questions {
            setup.search = setup.search.under(&few_epochs);
        }
        let chosen = if questions && study.scratch && !study.shares_recipe() { &few_epochs } else { &study.search };
        let own = match (first.dataset.task, first.setup.sizes.last()) {
            (TaskKind::Classification | TaskKind::Regression, Some(&size)) => {
                study.search_of(spec, first.examples_at(size))
            }
            _ => spec.search.clone(),
        };
        setup.search = setup.search.under(chosen).under(&own);
        let (basis, needs) =
            (json!({"weights": setup.digest, "training": setup.training}), network.needs(&setup.search));
        Ok(Self { setup, trainer: network.clone(), needs, basis, network: Some(network) })
    }

    #[cfg(not(feature = "train"))]
    fn network(_: &Study, spec: &ModelSpec, _: &[Data]) -> Result<Self> {
        Err(crate::Error::input(format!("this build cannot fine-tune {}", spec.id))
            .help("build with the feature `train`, or give the study a trainer of your own"))
    }
}
