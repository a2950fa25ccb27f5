//! The model `auto`: a short race on the study's own rows, in which the candidates that the time allows are cross-validated.

use std::time::Instant;

use super::aside::{Aside, REGULARISATIONS, linear_config, validated_samples};
use super::budget::USUAL_MINUTES;
use super::data::Data;
use super::loaded::Loaded;
use super::pace::usual_speed;
use super::prepare::Prepared;
use super::trial::Setting;
use super::tunings::usual_steps;
use super::worker::Worker;
use super::{devices, extras};
use crate::results::{RACE, Trial};
use crate::stats::race::{Field, Runner};
use crate::study::auto::{Entrant, Entry, Race, Use};
use crate::study::{Config, ModelSpec, TrainSize};
use crate::system::device::Device;
use crate::system::error::{Error, Result};
use crate::system::machine::available_memory;
use crate::system::stop::Stop;
use crate::system::{messages, threads};

/// The share of a run's time that the race plans to take. It is cut off at the second share.
const SHARE: (f64, f64) = (0.4, 0.6);
/// A fine-tuned model first trains on so many folds. It goes on to the others only if it is within so many points of the lead.
const FIRST_FOLDS: usize = 2;
const IN_REACH: f64 = 3.0;
/// A fine-tuned model affords far fewer rounds than a linear one, so it must win by so many points.
const HANDICAP: f64 = 1.0;

/// A candidate that has been loaded, with its trials for each of its configs.
struct Racer {
    entry: Entry,
    loaded: Loaded,
    trials: Vec<Vec<Trial>>,
}

struct Track<'a> {
    prepared: &'a Prepared<'a>,
    size: TrainSize,
    devices: &'a [Device],
    stop: &'a Stop,
    /// The seconds that the race has left. Downloads do not count.
    seconds: f64,
    racers: Vec<Racer>,
}

fn is_tuned(entry: &Entry) -> bool {
    matches!(entry.used, Use::Tuned { .. })
}

impl Track<'_> {
    fn data(&self) -> &Data {
        &self.prepared.datasets[0]
    }

    fn samples(&self) -> usize {
        self.data().setup.folds.unwrap_or(1)
    }

    /// About the seconds that a candidate's first trials will take. It is a guess, so that nothing is downloaded in vain.
    fn guess(&self, entry: &Entry) -> f64 {
        let (data, examples) = (self.data(), self.data().examples_at(self.size));
        let all = &data.split.train.examples;
        let bytes: usize = all.iter().map(|one| one.text.len() + one.text_b.as_ref().map_or(0, String::len)).sum();
        // A token is about four bytes.
        let tokens = (bytes as f64 / all.len() as f64 / 4.0 + 2.0).min(512.0);
        let on_cpu = usual_speed(&[Device::Cpu]);
        let is_embedded = !is_tuned(entry) && self.racers.iter().any(|racer| racer.entry.id == entry.id);
        let texts = if self.samples() > 1 { all.len() } else { examples + data.setup.validation };
        let seen = FIRST_FOLDS.min(self.samples()) * 16 * usual_steps(examples as f64, 16.0) as usize;
        let [frozen, trained] = entry.work_per_token().map(|work| work * tokens);
        if is_embedded {
            0.0
        } else {
            texts as f64 * frozen / on_cpu + seen as f64 * trained / usual_speed(self.devices)
        }
    }

    /// Loads a candidate and runs its first trials. Gives its score, unless the time ran out.
    fn enter(&mut self, entry: &Entry, spec: &ModelSpec) -> Result<Option<f64>> {
        let others = Vec::from_iter(self.racers.iter().map(|racer| racer.loaded.clone()));
        let loaded = Loaded::new(&self.prepared.study, spec, &self.prepared.datasets, 1, &others)?;
        self.racers.push(Racer { entry: entry.clone(), loaded, trials: vec![Vec::new()] });
        let samples = if is_tuned(entry) { FIRST_FOLDS } else { usize::MAX };
        self.run(others.len(), samples).inspect_err(|_| self.racers.truncate(others.len()))?;
        Ok(self.standings()?.1.pop().filter(|(place, _)| *place == others.len()).map(|(_, own)| own.score))
    }

    /// Gives the racer at `place` its trials on the first so many `samples`.
    fn run(&mut self, place: usize, samples: usize) -> Result<()> {
        let (started, racer) = (Instant::now(), &self.racers[place]);
        let (setting, done) = (Setting::of_baseline(self.prepared, &racer.loaded, 0), racer.trials[0].len());
        let configs: Vec<Config> = match is_tuned(&racer.entry) {
            true => {
                let mut config = racer.loaded.setup.search.middle().draw(&setting.data.stream, 0);
                let inputs = self.data().examples_at(self.size) as f64 * setting.effort().inputs;
                let steps = usual_steps(inputs, setting.batch_size(&config).unwrap_or(1.0));
                config.extend((!racer.loaded.setup.search.has_length()).then_some(("steps", steps.into())));
                vec![Config { dose: Some(0.0), ..config }]
            }
            false => REGULARISATIONS.map(linear_config).into(),
        };
        let each = |sample: u32| (0..).zip(&configs).map(move |(nth, own)| (sample, (nth, own.clone())));
        let asides = validated_samples(&setting).take(samples).skip(done).flat_map(each);
        let fitting = (available_memory() / racer.loaded.needs.worker_memory.max(1)).max(1) as usize;
        let stop = &self.stop.within(self.seconds * SHARE.1 / SHARE.0);
        let workers = self.devices.iter().cycle().take(devices::most_workers(self.devices, false).min(fitting));
        let workers = Vec::from_iter(workers.map(|&device| Worker { device, journal: None, stop }));
        let trials = threads::shared(&workers, asides, |&worker, (sample, config)| {
            Aside { stage: RACE, size: self.size, config, sample }.run(&setting, worker)
        });
        self.seconds -= started.elapsed().as_secs_f64();
        match trials {
            Err(_) if stop.is_due() && !stop.is_interrupted() => {}
            trials => {
                let all = &mut self.racers[place].trials;
                all.resize(configs.len(), Vec::new());
                trials?.into_iter().for_each(|trial| all[trial.key.slot.config as usize].push(trial));
            }
        }
        Ok(())
    }

    /// Has `judge` look at the field, in which each runner is one config of the racer whose place is given beside it.
    fn judged<T>(&self, judge: impl FnOnce(&Field<'_>, &[usize]) -> T) -> Result<T> {
        let (data, all_gold) = (self.data(), extras::facts(self.data()).validation_gold);
        let gold = validated_samples(&Setting::of_baseline(self.prepared, &self.racers[0].loaded, 0)).map(|sample| {
            let fold = data.sample(sample, self.size)?.fold;
            Ok(fold.map_or_else(|| all_gold.clone(), |fold| fold.iter().map(|&place| all_gold[place]).collect()))
        });
        let (gold, mut runners, mut places) = (gold.collect::<Result<Vec<_>>>()?, Vec::new(), Vec::new());
        for (place, Racer { entry, trials, .. }) in self.racers.iter().enumerate() {
            for own in trials.iter().filter(|own| !own.is_empty()) {
                let folds = own.iter().filter_map(|trial| trial.predictions_of("validation")).collect();
                runners.push(Runner { folds, handicap: if is_tuned(entry) { HANDICAP } else { 0.0 } });
                places.push(place);
            }
        }
        Ok(judge(&Field { metric: data.setup.metric, gold: &gold, runners: &runners }, &places))
    }

    /// The winner's place, and the standing of each racer that has finished a trial, at its best config.
    fn standings(&self) -> Result<(usize, Vec<(usize, Entrant)>)> {
        self.judged(|field, places| {
            let (winner, mut all) = (field.winner(), Vec::<(usize, Entrant)>::new());
            for (runner, &place) in places.iter().enumerate() {
                let ((score, against_winner), racer) = (field.standing(runner, winner), &self.racers[place]);
                if all.last().is_some_and(|(last, best)| *last == place && best.score >= score) {
                    continue;
                }
                let (model, samples) = (racer.loaded.setup.name.clone(), racer.trials[0].len());
                all.retain(|(other, _)| *other != place);
                all.push((place, Entrant { model, score, samples, against_winner }));
            }
            (places.get(winner).copied().unwrap_or(0), all)
        })
    }

    /// Gives the other folds to the fine-tuned models that are in reach, if the first folds have left the race open.
    fn finish(&mut self) -> Result<()> {
        let in_reach =
            Vec::from_iter(self.standings()?.1.into_iter().filter(|(_, own)| own.against_winner > -IN_REACH));
        let open = Vec::from_iter(in_reach.iter().filter(|(_, own)| own.samples < self.samples()));
        let seconds = |(place, own): &&(usize, Entrant)| {
            let rounds = (self.samples() - own.samples).div_ceil(threads::cores());
            rounds as f64 * self.racers[*place].trials[0][0].seconds.unwrap_or_default()
        };
        if in_reach.len() > 1 && open.iter().map(seconds).sum::<f64>() < self.seconds {
            open.into_iter().try_for_each(|(place, _)| self.run(*place, self.samples()))?;
        }
        Ok(())
    }
}

impl Prepared<'_> {
    fn candidates(&self) -> Vec<Entry> {
        let data = &self.datasets[0];
        Entry::suiting(data.dataset.task, data.dataset.classes.len(), !data.setup.is_foreign)
    }

    /// Stands the cheapest candidate in for `auto`, for a command that trains nothing.
    pub fn stand_in(&mut self) -> Result<()> {
        let spec = self.candidates()[0].spec(&self.study.models[0]);
        self.notes.push(format!(
            "a race will choose the model when the study runs; until then {} stands in, and is the quickest",
            spec.name
        ));
        let loaded = Loaded::new(&self.study, &spec, &self.datasets, 1, &[])?;
        self.settle_model(spec, loaded);
        Ok(())
    }

    fn settle_model(&mut self, spec: ModelSpec, loaded: Loaded) {
        (self.study.to_mut().models, self.models) = (vec![spec], vec![loaded]);
    }

    /// Runs the race, and makes its winner the study's model.
    pub fn run_race(&mut self, device: &str, stop: &Stop) -> Result<()> {
        let (auto, devices) = (self.study.models[0].clone(), devices::select(device, f64::INFINITY, 1)?);
        let size = self.datasets[0].setup.sizes[self.datasets[0].setup.sizes.len() - 1];
        let seconds = SHARE.0 * stop.seconds_left().unwrap_or(60.0 * USUAL_MINUTES);
        messages::status(format_args!("choosing a model, in at most about {}", super::progress::roughly(seconds)));
        let mut track = Track { prepared: self, size, devices: &devices, stop, seconds, racers: Vec::new() };
        let (mut too_slow, mut unavailable, mut fault) = (Vec::new(), Vec::<String>::new(), None::<Error>);
        for entry in self.candidates() {
            let spec = entry.spec(&auto);
            if unavailable.contains(&entry.id) {
                continue;
            } else if !track.racers.is_empty() && track.guess(&entry) >= track.seconds {
                too_slow.push(spec.name);
                continue;
            }
            match track.enter(&entry, &spec) {
                Ok(Some(score)) => messages::status(format_args!("  {}: {score:.1}", spec.name)),
                Ok(None) => too_slow.push(spec.name),
                Err(error) if stop.is_interrupted() => return Err(error),
                Err(error) => {
                    let cause = error.to_string();
                    messages::note(format_args!("{} is left out: {}", entry.id, cause.lines().next().unwrap_or("")));
                    unavailable.push(entry.id);
                    fault.get_or_insert(error);
                }
            }
        }
        if let Some(error) = fault.filter(|_| track.racers.is_empty()) {
            return Err(error.at("no model for this task could be loaded"));
        }
        track.finish()?;
        let (winner, standings) = track.standings()?;
        let optimism = match standings.is_empty() {
            true => 0.0,
            false => track.judged(|field, _| field.optimism(self.datasets[0].stream.child("race")))?,
        };
        let mut racers = track.racers;
        self.race_trials = racers.iter_mut().flat_map(|racer| std::mem::take(&mut racer.trials)).flatten().collect();
        let Racer { entry, loaded, .. } = racers.swap_remove(winner);
        too_slow.retain(|name| *name != loaded.setup.name);
        messages::status(format_args!("chose {}", loaded.setup.name));
        self.settle_model(entry.spec(&auto), loaded);
        let entrants = standings.into_iter().map(|(_, own)| own).collect();
        self.design.race = Some(Race { winner: entry, entrants, too_slow, unavailable, optimism });
        Ok(())
    }
}
