//! Everything that a study's trials share, loaded and checked before any of them starts.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};

use serde_json::{Value, json};

pub use super::data::Data;
use super::data::{Rows, answering};
use super::encoded::{Encoded, encode};
use crate::augment::{self, Augmenter};
use crate::data::Part;
use crate::models::{Model, Reading};
use crate::nn::{Device, Fused};
use crate::results::{Basis, Folder, Manifest, Origin, Outputs};
use crate::study::{
    Arm, Config, Design, Dimension, Kind, ModelSetup, ModelSpec, Precision, Search, Setup, Study, TaskKind, TrainSize,
    Training,
};
use crate::system::error::{Error, Result};
use crate::text::prose::count;

pub struct Prepared<'a> {
    /// With any arms that its data calls for.
    pub study: Cow<'a, Study>,
    pub design: Design,
    pub datasets: Vec<Data>,
    pub models: Vec<Loaded>,
    pub augmenters: Vec<Box<dyn Augmenter>>,
    pub notes: Vec<String>,
    /// What the arms that are commands write, and the rows behind that, by dataset, arm and size.
    pub outputs: Outputs,
    pub drawn: HashMap<(String, String, TrainSize), Rows>,
    /// For a command whose output shows any edit, the stored digest of its files, which then need not agree.
    pub unchanged_files: BTreeMap<String, Value>,
    cpu_bf16: bool,
}

pub struct Loaded {
    pub setup: ModelSetup,
    /// As in `setup`, but with the precision that trials will really use.
    pub training: Training,
    pub model: Model,
    /// Each dataset as its inputs.
    pub datasets: Vec<Box<dyn Encoded>>,
}

impl<'a> Prepared<'a> {
    /// `stored` describes the results that the study goes on from, and `redo` names the arms that start again.
    ///
    /// The data comes first, so that a fault in it is found before a model is downloaded.
    pub fn new(study: &'a Study, device: &str, stored: Option<&Manifest>, redo: &[String]) -> Result<Self> {
        let mut owned =
            stored.and_then(|stored| study.continuing(&stored.study)).map_or(Cow::Borrowed(study), Cow::Owned);
        let (study, mut notes): (&Study, _) = (&owned, Vec::new());
        let datasets: Vec<Data> =
            study.datasets.iter().map(|spec| Data::new(study, spec, &mut notes)).collect::<Result<_>>()?;
        let questions = datasets.iter().filter(|data| data.dataset.task == TaskKind::Qa).count();
        if questions < datasets.len() && questions > 0 {
            return Err(Error::input("some of the datasets are not questions on contexts")
                .help("a study cannot have both kinds, so give each its own"));
        }
        let all_classified = datasets.iter().all(|data| data.dataset.task == TaskKind::Classification);
        let is_uneven = all_classified && datasets.iter().any(|data| data.is_uneven);
        if is_uneven && study.has_default_arms {
            owned = Cow::Owned(study.with_balancing_arms());
        }
        let study: &Study = &owned;
        let names: Vec<&String> = study.arms.iter().map(|arm| &arm.name).collect();
        if let Some(unknown) = redo.iter().find(|arm| !names.contains(arm)) {
            return Err(Error::unknown("arm to redo", unknown, &names));
        }
        if study.boba.is_some() && !redo.is_empty() {
            return Err(Error::input("the stages of BoBA build on each other, so --redo cannot train one arm alone")
                .help("give the study another name, or another folder with --results"));
        }
        let build = |arm: &Arm| {
            datasets.iter().try_for_each(|data| check_arm_suits(arm, data))?;
            augment::build(arm.method, &arm.settings, device)
                .map_err(|error| error.at(format_args!("the arm {}", arm.name)))
        };
        let augmenters: Vec<Box<dyn Augmenter>> = study.arms.iter().map(build).collect::<Result<_>>()?;
        if let Some((arm, _)) = study
            .arms
            .iter()
            .zip(&augmenters)
            .find(|(_, augmenter)| datasets.len() > 1 && !augmenter.suits_several_datasets())
        {
            return Err(Error::input(format!(
                "the rows of the arm {} give their sources by index, but there are several datasets",
                arm.name
            ))
            .help("give each row its `source_text`"));
        }
        for data in &datasets {
            let Part { examples, rows } = &data.split.train;
            augmenters.iter().try_for_each(|augmenter| augmenter.check(examples, rows, &data.dataset.classes))?;
            let held_out: Vec<_> = data.split.held_out().flat_map(|part| &part.examples).collect();
            augmenters.iter().try_for_each(|augmenter| augmenter.keep_apart_from(&held_out))?;
            let warning = augmenters
                .iter()
                .find_map(|augmenter| augment::foreign_text_warning(augmenter.as_ref(), &data.split.train.examples));
            notes.extend(warning.map(|warning| format!("{}: {warning}", data.setup.name)));
        }
        let models: Vec<Loaded> =
            study.models.iter().map(|spec| Loaded::new(study, spec, &datasets, &mut notes)).collect::<Result<_>>()?;

        let mut arms: Vec<Arm> = study.arms.iter().map(Arm::portable).collect();
        arms.iter_mut().zip(&augmenters).for_each(|(arm, augmenter)| augmenter.state_defaults(&mut arm.settings));
        let setup = Setup {
            seed: study.seed,
            models: models.iter().map(|loaded| loaded.setup.clone()).collect(),
            datasets: datasets.iter().map(|data| data.setup.clone()).collect(),
            arms,
            answering: (questions > 0).then_some(study.answering),
        };
        let Study { name, note, scratch, protocol, compare, titles, .. } = study.clone();
        let cells = Design::new(&name, protocol, setup.cells());
        let design = Design { note, scratch, compare, titles, setup: Some(setup), ..cells };
        let mut outputs = stored.map(|stored| stored.outputs.clone()).unwrap_or_default();
        outputs.retain(|arm, _| !redo.contains(arm));
        let files = |arm: &String| Some((arm.clone(), stored?.bases.get(&Basis::Arm(arm).key())?["files"].clone()));
        let (unchanged_files, drawn, cpu_bf16) =
            (outputs.keys().filter_map(files).collect(), HashMap::new(), Fused::has_bf16());
        Ok(Self {
            study: owned,
            design,
            datasets,
            models,
            augmenters,
            notes,
            outputs,
            drawn,
            unchanged_files,
            cpu_bf16,
        })
    }

    /// A config of an arm at its largest dose, which shows at once whether a user's method has rows enough.
    pub fn fullest_config(&self, arm: &Arm, data: &Data) -> Config {
        let spaces: Vec<_> = self.models.iter().map(|loaded| arm.space(&loaded.setup.search)).collect();
        let mut config = spaces[0].draw(&data.stream.child("search").child(0), 0);
        config.dose = spaces.iter().flat_map(|space| space.0["dose"].values()).copied().reduce(f64::max);
        config
    }

    /// Keeps the CPU trials of a study in f32 if the study in `folder` began without bf16.
    pub fn settle_precision(&mut self, folder: &Folder, devices: &[Device]) -> Result<()> {
        let began_with_bf16 = folder.manifest()?.map(|stored| stored.cpu_bf16);
        self.cpu_bf16 = began_with_bf16.unwrap_or(Fused::has_bf16());
        let reason = match (began_with_bf16, Fused::has_bf16()) {
            _ if devices != [Device::Cpu] => return Ok(()),
            (None | Some(true), true) => return Ok(()),
            (Some(false), true) => "the study began without bf16",
            (Some(true), false) => "this processor has no bf16, though the one that began the study had",
            (None | Some(false), false) => "this processor has no bf16",
        };
        for loaded in self.models.iter_mut().filter(|loaded| loaded.training.precision == Precision::Bf16) {
            loaded.training.precision = Precision::F32;
            self.notes.push(format!("{} trains in f32, because {reason}", loaded.setup.name));
        }
        Ok(())
    }

    /// It names no machine.
    pub fn manifest(&self) -> Manifest {
        let mut manifest =
            Manifest { notes: self.notes.clone(), ..Manifest::new(Origin::Measured, self.design.clone()) };
        (manifest.cpu_bf16, manifest.outputs) = (self.cpu_bf16, self.outputs.clone());
        let mut depend = |basis: Basis<'_>, value| manifest.bases.insert(basis.key(), value);
        depend(Basis::Seed, json!(self.study.seed));
        for data in &self.datasets {
            depend(Basis::Dataset(&data.setup.name), data.basis(&self.study));
        }
        for (arm, augmenter) in self.study.arms.iter().zip(&self.augmenters) {
            let mut basis = arm_basis(arm, augmenter.as_ref());
            if let Some(files) = self.unchanged_files.get(&arm.name) {
                basis["files"] = files.clone();
            }
            depend(Basis::Arm(&arm.name), basis);
            for Loaded { setup, .. } in &self.models {
                let mut search = json!(arm.space(&setup.search));
                // The same key names a different trial under another protocol.
                if self.design.protocol.kind != Kind::Paper {
                    search["protocol"] = json!(self.design.protocol.kind);
                }
                depend(Basis::Search { model: &setup.name, arm: &arm.name }, search);
            }
        }
        for Loaded { setup, .. } in &self.models {
            depend(Basis::Model(&setup.name), json!({"weights": setup.digest, "training": setup.training}));
        }
        manifest
    }
}

fn check_arm_suits(arm: &Arm, data: &Data) -> Result<()> {
    if arm.class_weights() && !matches!(data.dataset.task, TaskKind::Classification | TaskKind::Tagging) {
        let (arm, dataset) = (&arm.name, &data.setup.name);
        return Err(Error::input(format!("the arm {arm} has `class_weights`, but {dataset} has no classes to weight"))
            .help("leave it out; it needs one class for each example, or one tag for each word"));
    }
    augment::check_suits(arm.method, &data.split.train.examples).map_err(|error| error.at(&data.setup.name))
}

pub fn arm_basis(arm: &Arm, augmenter: &dyn Augmenter) -> Value {
    let mut basis =
        json!({"method": arm.method, "settings": arm.portable().settings.given(), "files": augmenter.digest()});
    if let Some(seed) = arm.seed {
        basis["seed"] = seed.into();
    }
    basis
}

impl Loaded {
    fn new(study: &Study, spec: &ModelSpec, datasets: &[Data], notes: &mut Vec<String>) -> Result<Self> {
        let questions = datasets[0].dataset.task == TaskKind::Qa;
        let reading =
            Reading { max_length: spec.max_length, lowercase: spec.lowercase, questions, whole: study.shares_recipe() };
        let model = match &spec.revision {
            Some(revision) => Model::load_revision(&spec.id, revision, reading)?,
            None => Model::load(&spec.id, spec.vectors.as_deref(), reading)?,
        };
        let (max_length, lowercase) = model.reading();
        let (mut encoded, mut cut_texts) = (Vec::new(), BTreeMap::new());
        for data in datasets {
            let inputs = encode(&model, data, answering(study, [data]))?;
            let (cut, all) = (inputs.size().truncated, inputs.size().inputs);
            if cut > 0 {
                notes.push(format!(
                    "{}: {} of {} texts are cut to {}'s max_length of {max_length} tokens",
                    data.setup.name,
                    count(cut),
                    count(all),
                    spec.name
                ));
                cut_texts.insert(data.setup.name.clone(), [cut, all]);
            }
            encoded.push(inputs);
        }
        let defaults = model.defaults();
        let (mut training, mut search) = (spec.training(defaults, max_length, lowercase), Search::from(defaults));
        // A context is tens of sentences, so the paper's batches and epochs would be far too many.
        let few_epochs = Search::of([("epochs", Dimension::Range([1.0, if study.scratch { 2.0 } else { 4.0 }]))]);
        if questions {
            (training.batch_size, search) = (spec.batch_size.unwrap_or(16), search.under(&few_epochs));
        }
        if study.shares_recipe() {
            // The search finds the length of training, unless the study gives one.
            search.0.remove("epochs");
            training.calibrates = true;
        }
        let chosen = if questions && study.scratch && !study.shares_recipe() { &few_epochs } else { &study.search };
        let own = match (datasets[0].dataset.task, datasets[0].setup.sizes.last()) {
            (TaskKind::Classification | TaskKind::Regression, Some(&size)) => {
                study.search_of(spec, datasets[0].examples_at(size))
            }
            _ => spec.search.clone(),
        };
        let setup = ModelSetup {
            name: spec.name.clone(),
            id: crate::study::portable_id(&spec.id),
            commit: model.commit().map(str::to_owned),
            digest: model.digest(),
            parameters: encoded[0].size().parameters,
            vocabulary: model.vocabulary(),
            training,
            search: search.under(chosen).under(&own),
            cut_texts,
        };
        Ok(Self { training: setup.training.clone(), setup, model, datasets: encoded })
    }
}
