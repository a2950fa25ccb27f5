//! What the stages of a study share, and what each depends on.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::augment::Augmenter;
use crate::finetune::StageModels;
use crate::results::{Basis, Folder, Manifest};
use crate::runner::data::{Data, answering};
use crate::runner::prepare::{Prepared, arm_basis};
use crate::study::boba::{Boba, BobaDesign, Stage};
use crate::study::{Arm, portable_id};
use crate::system::error::{Error, Result};
use crate::system::hash;

pub struct Stages<'a> {
    pub(super) prepared: &'a Prepared<'a>,
    pub(super) boba: &'a Boba,
    pub(super) design: BobaDesign,
    pub(super) manifest: Manifest,
    pub(super) folder: &'a Folder,
    pub(super) models: StageModels<'a>,
}

impl<'a> Stages<'a> {
    pub fn new(prepared: &'a Prepared<'a>, boba: &'a Boba, folder: &'a Folder) -> Result<Self> {
        let loaded = &prepared.models[0];
        let network = loaded.network.as_ref().ok_or_else(|| {
            Error::input("the stages of BoBA cannot use a trainer of your own").help("give the model an `id`")
        })?;
        let answering = answering(&prepared.study, &prepared.datasets);
        let (models, design) = StageModels::new(network, &loaded.setup.name, boba, answering)?;
        let mut stages = Self { prepared, boba, design, manifest: prepared.manifest(), folder, models };
        let mut design = stages.design.clone();
        design.stages.iter_mut().filter_map(|stage| stage.start.as_mut()).for_each(|id| *id = portable_id(id));
        stages.manifest.bases = stages.bases();
        stages.manifest.study.cells = design.stages.iter().map(|stage| design.cell(&stage.name)).collect();
        stages.manifest.study.boba = Some(design);
        Ok(stages)
    }

    /// The study's one arm. A stage's settings give its dose and its chances.
    pub(super) fn method(&self) -> (&'a Arm, &'a dyn Augmenter) {
        (&self.prepared.study.arms[0], self.prepared.augmenters[0].as_ref())
    }

    fn bases(&self) -> BTreeMap<String, Value> {
        let Prepared { study, models, datasets, .. } = self.prepared;
        let cell = self.design.cell("");
        let domains: Value = datasets.iter().map(|data| (&data.setup.name, data.basis(study))).collect();
        let shared = [
            (Basis::Seed.key(), json!(study.seed)),
            (Basis::Dataset(&cell.dataset).key(), domains),
            (Basis::Model(&cell.model).key(), models[0].basis.clone()),
        ];
        let (arm, augmenter) = self.method();
        let mut augmenter = arm_basis(arm, augmenter);
        augmenter["settings"].as_object_mut().map(|settings| settings.remove("back_translation"));
        let own = |stage: &Stage| {
            let Stage { form, parents, start, datasets, config, .. } = stage;
            let start = start.as_ref().map(|id| self.models.digest_of(id));
            let augmenter = Some(&augmenter).filter(|_| stage.setting("dose") > 0.0);
            let basis = json!({"form": form, "parents": parents, "start": start, "datasets": datasets, "settings": config, "augmenter": augmenter});
            (Basis::Arm(&stage.name).key(), basis)
        };
        shared.into_iter().chain(self.design.stages.iter().map(own)).collect()
    }

    /// Identifies everything that a stage's weights depend on.
    pub(super) fn digest(&self, stage: &Stage) -> String {
        let keys_of = |stage: &Stage| Basis::behind(&self.design.cell(&stage.name)).map(|basis| basis.key());
        let keys = self.design.lineage(stage).into_iter().flat_map(keys_of);
        hash::digest(keys.map(|key| json!(self.manifest.bases.get(&key)).to_string()))
    }

    /// The domains that `stage` trains on, each with the size of its sample.
    pub(super) fn training(&self, stage: &Stage) -> impl Iterator<Item = (&'a Data, usize)> {
        let most = stage.config.get("sample").map_or(usize::MAX, |count| count as usize);
        let own = self.prepared.datasets.iter().filter(|data| stage.datasets.contains(&data.setup.name));
        own.map(move |data| (data, most.min(data.setup.train)))
    }
}
