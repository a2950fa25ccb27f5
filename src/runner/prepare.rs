//! Everything that a study's trials share, loaded and checked before any of them starts.

use std::collections::HashSet;

use serde_json::{Value, json};

use super::machine;
use super::task::Task;
use crate::augment::{self, Augmenter};
use crate::data::{Dataset, Example, Part, Splits};
use crate::models::{Family, Model, Reading};
use crate::nn::{Device, Fused};
use crate::results::{Basis, Folder, Manifest, Origin};
use crate::stats::random::Stream;
use crate::study::{
    Answering, Arm, Cell, DatasetSetup, DatasetSpec, Design, Dimension, ModelSetup, ModelSpec, Precision, Scale,
    Search, Setup, Study, TaskKind, TrainSize, Training,
};
use crate::system::error::{Error, Result};

pub struct Prepared<'a> {
    pub study: &'a Study,
    pub design: Design,
    pub datasets: Vec<Data>,
    pub models: Vec<Loaded>,
    pub augmenters: Vec<Box<dyn Augmenter>>,
    pub notes: Vec<String>,
    cpu_bf16: bool,
}

pub struct Data {
    pub setup: DatasetSetup,
    /// Without its examples, which are in `split`.
    pub dataset: Dataset,
    pub split: Splits,
    pub stream: Stream,
    /// The identities of every validation and test example.
    pub held_out: HashSet<String>,
}

pub struct Loaded {
    pub setup: ModelSetup,
    /// As in `setup`, but with the precision that trials will really use.
    pub training: Training,
    pub model: Model,
    /// For each dataset.
    pub tasks: Vec<Task>,
}

/// What the trials of one cell use.
#[derive(Clone, Copy)]
pub struct Setting<'a> {
    pub data: &'a Data,
    pub loaded: &'a Loaded,
    pub task: &'a Task,
    pub arm: &'a Arm,
    pub augmenter: &'a dyn Augmenter,
}

impl<'a> Prepared<'a> {
    /// The data comes first, so that a fault in it is found before a model is downloaded.
    pub fn new(study: &'a Study, device: &str) -> Result<Self> {
        let mut notes = Vec::new();
        let datasets: Vec<Data> =
            study.datasets.iter().map(|spec| Data::new(study, spec, &mut notes)).collect::<Result<_>>()?;
        let questions = datasets.iter().filter(|data| data.dataset.task == TaskKind::Qa).count();
        if questions < datasets.len() && (questions > 0 || study.boba.is_some()) {
            return Err(Error::input("some of the datasets are not questions on contexts")
                .help("BoBA takes only questions, and no study can have both kinds"));
        }
        let build = |arm: &Arm| {
            augment::check_suits(arm.method, &datasets[0].split.train.examples)?;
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
            let warning = augmenters
                .iter()
                .find_map(|augmenter| augment::foreign_text_warning(augmenter.as_ref(), &data.split.train.examples));
            notes.extend(warning.map(|warning| format!("{}: {warning}", data.setup.name)));
        }
        let models: Vec<Loaded> =
            study.models.iter().map(|spec| Loaded::new(study, spec, &datasets, &mut notes)).collect::<Result<_>>()?;

        let setup = Setup {
            seed: study.seed,
            models: models.iter().map(|loaded| loaded.setup.clone()).collect(),
            datasets: datasets.iter().map(|data| data.setup.clone()).collect(),
            arms: study.arms.iter().map(Arm::portable).collect(),
            answering: (questions > 0).then_some(study.answering),
        };
        let Study { name, note, scratch, protocol, compare, titles, .. } = study.clone();
        let design = Design {
            name,
            note,
            scratch,
            protocol,
            compare,
            titles,
            cells: setup.cells(),
            setup: Some(setup),
            boba: None,
        };
        Ok(Self { study, design, datasets, models, augmenters, notes, cpu_bf16: Fused::has_bf16() })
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

    /// `cell` is one of the design's.
    pub fn setting(&self, cell: &Cell) -> Setting<'_> {
        let known = "the design's cells are made from these lists";
        let dataset = self.datasets.iter().position(|data| data.setup.name == cell.dataset).expect(known);
        let loaded = self.models.iter().find(|loaded| loaded.setup.name == cell.model).expect(known);
        let arm = self.study.arms.iter().position(|arm| arm.name == cell.augmentation).expect(known);
        let (data, task) = (&self.datasets[dataset], &loaded.tasks[dataset]);
        Setting { data, loaded, task, arm: &self.study.arms[arm], augmenter: self.augmenters[arm].as_ref() }
    }

    pub fn manifest(&self, devices: &[Device]) -> Manifest {
        let mut manifest = Manifest::new(Origin::Measured, self.design.clone());
        (manifest.hardware, manifest.notes) = (Some(machine::describe(devices)), self.notes.clone());
        manifest.cpu_bf16 = self.cpu_bf16;
        let mut depend = |basis: Basis<'_>, value| manifest.bases.insert(basis.name(), value);
        depend(Basis::Seed, json!(self.study.seed));
        for data in &self.datasets {
            depend(Basis::Dataset(&data.setup.name), data.basis(self.study));
        }
        for (arm, augmenter) in self.study.arms.iter().zip(&self.augmenters) {
            depend(Basis::Arm(&arm.name), arm_basis(arm, augmenter.as_ref()));
            for Loaded { setup, .. } in &self.models {
                depend(Basis::Search { model: &setup.name, arm: &arm.name }, json!(arm.space(&setup.search)));
            }
        }
        for Loaded { setup, .. } in &self.models {
            depend(Basis::Model(&setup.name), json!({"weights": setup.digest, "training": setup.training}));
        }
        manifest
    }
}

pub fn arm_basis(arm: &Arm, augmenter: &dyn Augmenter) -> Value {
    let mut basis =
        json!({"method": arm.method, "settings": arm.portable().settings.given(), "files": augmenter.digest()});
    if let Some(seed) = arm.seed {
        basis["seed"] = seed.into();
    }
    basis
}

/// How a model that was trained on `datasets` answers.
pub fn answering<'a>(study: &Study, datasets: impl IntoIterator<Item = &'a Data>) -> Answering {
    let mut examples = datasets.into_iter().flat_map(|data| &data.split.train.examples);
    let no_answer =
        study.answering.no_answer.or_else(|| Some(examples.any(|example| example.gold().answers.is_empty())));
    Answering { no_answer, ..study.answering }
}

impl Data {
    /// What trials on this dataset depend on.
    pub fn basis(&self, study: &Study) -> Value {
        let Self { setup, dataset, split, .. } = self;
        let digest = |part: &Part| dataset.digest(&part.examples);
        let domains: Value = split.domains.iter().map(|(name, part)| (name, digest(part))).collect();
        let mut basis = json!({"training examples": digest(&split.train), "validation examples": digest(&split.validation),
            "test examples": digest(&split.test), "further test sets": domains, "classes": dataset.classes.len(), "metric": setup.metric});
        if dataset.task == TaskKind::Qa {
            basis["[qa]"] = json!(study.answering);
        }
        basis
    }

    fn new(study: &Study, spec: &DatasetSpec, notes: &mut Vec<String>) -> Result<Self> {
        let mut dataset = Dataset::of(spec)?;
        let split = Splits::new(&dataset, spec, study.split, study.seed)?;
        let (name, available) = (spec.name.clone(), split.train.examples.len());
        let sizes = study.sizes.among(available);
        if let Some(size) = sizes.iter().find(|size| matches!(size, TrainSize::Rows(rows) if *rows > available)) {
            return Err(Error::input(format!("the size {size} is more than {name} has for training"))
                .found(format!(
                    "{available} examples, after {} for validation and {} for test",
                    split.validation.rows.len(),
                    split.test.rows.len()
                ))
                .help(format!("use sizes up to {available} or \"full\", or change [split]")));
        }
        sizes.iter().try_for_each(|&size| split.check_size(&split.places(), size))?;
        let metrics = dataset.task.metrics();
        let metric = spec.metric.unwrap_or(metrics[0]);
        if !metrics.contains(&metric) {
            return Err(Error::input(format!("{metric} does not suit the labels of {name}")).help(format!(
                "use {}, or set `task`",
                metrics.iter().map(ToString::to_string).collect::<Vec<_>>().join(" or ")
            )));
        }
        dataset.readings.iter().filter(|_| !dataset.files.is_empty()).for_each(|reading| eprintln!("{reading}"));
        // Notes go into the manifest, which should not say where on a machine the files were.
        let folders: Vec<String> = dataset
            .files
            .iter()
            .filter_map(|path| {
                Some(format!("{}/", path.parent().filter(|folder| folder.file_name().is_some())?.display()))
            })
            .collect();
        notes.extend(
            dataset
                .warnings()
                .into_iter()
                .map(|note| folders.iter().fold(note, |note, folder| note.replace(folder, ""))),
        );
        notes.extend(split.notes.iter().map(|note| format!("{name}: {note}")));
        if !sizes.contains(&TrainSize::Full) && study.sizes == crate::study::Sizes::Quick {
            notes.push(format!(
                "{name}: to be quick, this trains on at most {} of {available} examples; a study file sets other sizes",
                sizes[1]
            ));
        }

        let (validation, test) = (split.validation.rows.len(), split.test.rows.len());
        let setup = DatasetSetup {
            name,
            digest: dataset.digest(&dataset.examples),
            metric,
            sizes,
            train: available,
            validation,
            test,
            folds: None,
        };
        let held_out = split.held_out().flat_map(|part| &part.examples).map(Example::identity).collect();
        (dataset.examples, dataset.groups) = (Vec::new(), Vec::new());
        Ok(Self { setup, stream: split.stream(study.seed), dataset, split, held_out })
    }
}

impl Loaded {
    fn new(study: &Study, spec: &ModelSpec, datasets: &[Data], notes: &mut Vec<String>) -> Result<Self> {
        let questions = datasets[0].dataset.task == TaskKind::Qa;
        let reading = Reading { max_length: spec.max_length, lowercase: spec.lowercase, questions };
        let model = match &spec.revision {
            Some(revision) => Model::load_revision(&spec.id, revision, reading)?,
            None => Model::load(&spec.id, spec.vectors.as_deref(), reading)?,
        };
        let (max_length, lowercase) = model.reading();
        let mut tasks = Vec::new();
        for data in datasets {
            let task = Task::new(&model, data, answering(study, [data]))?;
            if task.size.truncated * 20 > task.size.inputs {
                let share = task.size.truncated * 100 / task.size.inputs;
                notes.push(format!(
                    "{}: {share}% of the texts are cut to {}'s max_length of {max_length} tokens",
                    data.setup.name, spec.name
                ));
            }
            tasks.push(task);
        }
        let scale = match model.family() {
            None => Scale::Untrained,
            Some((_, ..=256)) => Scale::Tiny,
            Some((_, ..768)) => Scale::Small,
            Some((Family::Bert, _)) => Scale::Bert,
            Some((Family::Xlnet, _)) => Scale::Xlnet,
            Some(_) => Scale::Roberta,
        };
        let (mut training, mut search) = (spec.training(scale, max_length, lowercase), scale.search());
        // A context is tens of sentences, so the paper's batches and epochs would be far too many.
        let few_epochs = Search::of([("epochs", Dimension::Range([1.0, if study.scratch { 2.0 } else { 4.0 }]))]);
        if questions {
            (training.batch_size, search) = (spec.batch_size.unwrap_or(16), search.under(&few_epochs));
        }
        let chosen = if questions && study.scratch { &few_epochs } else { &study.search };
        let setup = ModelSetup {
            name: spec.name.clone(),
            id: crate::study::portable_id(&spec.id),
            commit: model.commit().map(str::to_owned),
            digest: model.digest(),
            parameters: tasks[0].size.parameters,
            vocabulary: model.vocabulary(),
            training,
            search: search.under(chosen).under(&spec.search),
        };
        Ok(Self { training: setup.training.clone(), setup, model, tasks })
    }
}
