//! What the stages of a study share, and what each depends on.

use std::any::Any;
use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::augment::Augmenter;
use crate::models::{Pretrained, Reading};
use crate::results::{Basis, Folder, Manifest};
use crate::runner::data::{Data, answering};
use crate::runner::encoded::Encoding;
use crate::runner::prepare::{Prepared, arm_basis};
use crate::study::boba::{Boba, BobaDesign, Stage};
use crate::study::{Answering, Arm, portable_id};
use crate::system::error::{Error, Result};
use crate::system::hash;
use crate::train::tasks::{Questions, pretrained};

pub struct Stages<'a> {
    pub(super) prepared: &'a Prepared<'a>,
    pub(super) boba: &'a Boba,
    pub(super) design: BobaDesign,
    pub(super) manifest: Manifest,
    pub(super) folder: &'a Folder,
    pub(super) model: &'a Pretrained,
    /// The checkpoints that stages start from, by their ids.
    pub(super) starts: BTreeMap<String, Pretrained>,
    pub(super) domains: Vec<Domain<'a>>,
    pub(super) answering: Answering,
}

pub struct Domain<'a> {
    pub data: &'a Data,
    pub encoding: &'a Encoding<Questions>,
}

impl<'a> Stages<'a> {
    pub fn new(prepared: &'a Prepared<'a>, boba: &'a Boba, folder: &'a Folder) -> Result<Self> {
        let loaded = &prepared.models[0];
        let encodings = loaded.datasets.iter().map(|encoded| (encoded.as_ref() as &dyn Any).downcast_ref());
        let domains =
            prepared.datasets.iter().zip(encodings).map(|(data, encoding)| Some(Domain { data, encoding: encoding? }));
        let domains = domains.collect::<Option<_>>().ok_or_else(|| {
            Error::input("some of the datasets are not questions on contexts").help("BoBA takes only questions")
        })?;
        let model = pretrained(&loaded.model)?;
        let mut stages = Self {
            prepared,
            boba,
            design: boba.design(&loaded.setup.name, model.blocks()),
            manifest: prepared.manifest(),
            folder,
            model,
            starts: BTreeMap::new(),
            domains,
            answering: answering(&prepared.study, &prepared.datasets),
        };
        for stage in &stages.design.stages {
            let Some(id) = &stage.start else { continue };
            if !stages.starts.contains_key(id) {
                stages.starts.insert(id.clone(), stages.load(id)?);
            }
            let (is_mixture, wanted) = (stages.starts[id].reader(false)?.is_mixture(), stage.step > 2);
            if is_mixture != wanted {
                let kind = if wanted { "a mixture that an earlier study saved" } else { "one model" };
                return Err(
                    Error::input(format!("stage {} cannot start from {id}", stage.step)).help(format!("give {kind}"))
                );
            }
        }
        let mut design = stages.design.clone();
        design.stages.iter_mut().filter_map(|stage| stage.start.as_mut()).for_each(|id| *id = portable_id(id));
        stages.manifest.bases = stages.bases();
        stages.manifest.study.cells = design.stages.iter().map(|stage| design.cell(&stage.name)).collect();
        stages.manifest.study.boba = Some(design);
        Ok(stages)
    }

    pub(super) fn load(&self, id: &str) -> Result<Pretrained> {
        let (max_length, lowercase) = self.prepared.models[0].model.reading();
        let reading =
            Reading { max_length: Some(max_length), lowercase: Some(lowercase), questions: true, whole: false };
        let model = Pretrained::load(id, reading)?;
        self.model.check_like(&model, id).map(|()| model)
    }

    /// The study's one arm. A stage's settings give its dose and its chances.
    pub(super) fn method(&self) -> (&'a Arm, &'a dyn Augmenter) {
        (&self.prepared.study.arms[0], self.prepared.augmenters[0].as_ref())
    }

    fn bases(&self) -> BTreeMap<String, Value> {
        let Prepared { study, models, .. } = self.prepared;
        let (cell, setup) = (self.design.cell(""), &models[0].setup);
        let domains: Value =
            self.domains.iter().map(|Domain { data, .. }| (&data.setup.name, data.basis(study))).collect();
        let shared = [
            (Basis::Seed.key(), json!(study.seed)),
            (Basis::Dataset(&cell.dataset).key(), domains),
            (Basis::Model(&cell.model).key(), json!({"weights": setup.digest, "training": setup.training})),
        ];
        let (arm, augmenter) = self.method();
        let mut augmenter = arm_basis(arm, augmenter);
        augmenter["settings"].as_object_mut().map(|settings| settings.remove("back_translation"));
        let own = |stage: &Stage| {
            let Stage { form, parents, start, datasets, config, .. } = stage;
            let start = start.as_ref().map(|id| self.starts[id].digest());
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
    pub(super) fn training(&self, stage: &Stage) -> impl Iterator<Item = (&Domain<'a>, usize)> {
        let most = stage.config.get("sample").map_or(usize::MAX, |count| count as usize);
        let own = self.domains.iter().filter(|domain| stage.datasets.contains(&domain.data.setup.name));
        own.map(move |domain| (domain, most.min(domain.data.setup.train)))
    }
}
