//! Back-translation as in Longpre et al. 2020: into one sentence of another language, back into several candidates,
//! and the one furthest from the source is kept. A source's further rows take the next furthest.

mod cache;
mod candidates;
mod sentences;

use std::collections::{BTreeSet, HashMap};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::words::Scanner;
use super::{Augmenter, Request, Row};
use crate::data::Example;
use crate::error::{Error, Result};
use crate::hash;
use crate::models::{Decoding, Translator};
use crate::nn::Device;
use crate::study::MethodSettings;
use cache::{Cache, Translation};
use sentences::{Sentence, sentences};

const DEFAULT_MODELS: [&str; 2] = ["Helsinki-NLP/opus-mt-en-de", "Helsinki-NLP/opus-mt-de-en"];
const DEFAULT_CANDIDATES: usize = 6;
const FORWARD: Decoding = Decoding::Beams(4);
/// Sentences in a batch. A GPU, which is sent the weights for each batch, takes several times as many.
const BATCH: usize = 64;

pub struct BackTranslation {
    forward: Translator,
    backward: Translator,
    decoding: Decoding,
    device: Device,
    scanner: Scanner,
    digest: String,
    cache: Mutex<Cache>,
    /// Of the sentences prepared so far: their candidates, and those that were dropped.
    tally: Mutex<HashMap<String, [usize; 2]>>,
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl BackTranslation {
    pub fn new(settings: &MethodSettings, device: &str) -> Result<Self> {
        let (scanner, device, pivot) =
            (Scanner::new(settings)?, Device::select(device)?[0], settings.pivot.as_deref().unwrap_or("German"));
        let forward = Translator::load(settings.forward.as_deref().unwrap_or(DEFAULT_MODELS[0]), ["English", pivot])?;
        let backward = Translator::load(settings.backward.as_deref().unwrap_or(DEFAULT_MODELS[1]), [pivot, "English"])?;
        let count = settings.candidates.map_or(DEFAULT_CANDIDATES, |count| count.get().into());
        let (decoding, how) = if settings.sample == Some(true) {
            (Decoding::Samples(count), "samples")
        } else {
            (Decoding::Beams(count), "beams")
        };
        let digest = hash::digest([&forward.digest, &backward.digest, &format!("{count} {how}")]);
        Ok(Self {
            cache: Mutex::new(Cache::open(&digest)?),
            forward,
            backward,
            decoding,
            device,
            scanner,
            digest,
            tally: Mutex::default(),
        })
    }

    fn translate(&self, texts: &[&str]) -> Result<Vec<Translation>> {
        let there = self.forward.translate(texts, FORWARD, self.device)?;
        let pivots: Vec<String> = there
            .into_iter()
            .map(|all| all.into_iter().flatten().find(|text| !text.is_empty()).unwrap_or_default())
            .collect();
        let usable: Vec<&str> = pivots.iter().map(String::as_str).filter(|pivot| !pivot.is_empty()).collect();
        let mut back = self.backward.translate(&usable, self.decoding, self.device)?.into_iter();
        let translation = |(text, pivot): (&&str, &String)| {
            let candidates = if pivot.is_empty() { None } else { back.next() };
            Translation { text: (*text).to_owned(), pivot: pivot.clone(), candidates: candidates.unwrap_or(vec![None]) }
        };
        Ok(texts.iter().zip(&pivots).map(translation).collect())
    }

    /// Translates on every core, in batches of like lengths that do not depend on how many cores there are.
    fn translate_all(&self, mut texts: Vec<&str>) -> Result<()> {
        texts.sort_by_key(|text| std::cmp::Reverse(text.len()));
        eprintln!("translating {} sentences", texts.len());
        let (bar, next) = (indicatif::ProgressBar::new(texts.len() as u64), AtomicUsize::new(0));
        let (batch, threads) = if self.device == Device::Cpu {
            (BATCH, std::thread::available_parallelism().map_or(1, usize::from))
        } else {
            (4 * BATCH, 1)
        };
        let batches: Vec<&[&str]> = texts.chunks(batch).collect();
        let work = || -> Result<()> {
            while let Some(batch) = batches.get(next.fetch_add(1, Ordering::Relaxed)) {
                let translations = self.translate(batch)?;
                locked(&self.cache).add(translations)?;
                bar.inc(batch.len() as u64);
            }
            Ok(())
        };
        let outcome = std::thread::scope(|scope| {
            let workers: Vec<_> = (0..threads).map(|_| scope.spawn(work)).collect();
            workers.into_iter().try_for_each(|worker| worker.join().map_err(|_| Error::failure("an internal error"))?)
        });
        bar.finish_and_clear();
        outcome
    }

    /// The usable candidates for a sentence that has been translated, furthest first.
    fn candidates(&self, sentence: &Sentence<'_>) -> Vec<String> {
        let Some(translation) = locked(&self.cache).get(&sentence.written).cloned() else { return Vec::new() };
        let usable = candidates::usable(&translation, &self.scanner);
        locked(&self.tally).insert(
            translation.text.clone(),
            [translation.candidates.len(), translation.candidates.len() - usable.len()],
        );
        candidates::furthest_first(&translation.text, usable)
            .into_iter()
            .map(|candidate| sentence.in_its_conventions(candidate))
            .collect()
    }
}

impl Augmenter for BackTranslation {
    fn prepare(&self, sources: &[&Example]) -> Result<()> {
        let texts = sources.iter().flat_map(|source| [Some(&source.text), source.text_b.as_ref()]).flatten();
        let mut wanted: BTreeSet<String> =
            texts.flat_map(|text| sentences(text)).map(|sentence| sentence.written).collect();
        wanted.retain(|text| locked(&self.cache).get(text).is_none());
        if wanted.is_empty() { Ok(()) } else { self.translate_all(wanted.iter().map(String::as_str).collect()) }
    }

    fn rows(&self, request: &Request<'_>) -> Result<Vec<Row>> {
        self.prepare(
            &request
                .sources
                .iter()
                .zip(&request.counts)
                .filter(|(_, count)| **count > 0)
                .map(|(source, _)| *source)
                .collect::<Vec<_>>(),
        )?;
        let mut made: HashMap<String, usize> = HashMap::new();
        request.rewrite(|text, _| {
            let nth = *made.entry(text.to_owned()).and_modify(|count| *count += 1).or_default();
            let edit = |sentence: Sentence<'_>| {
                let text = self.candidates(&sentence).into_iter().cycle().nth(nth)?;
                Some(super::edit::Edit { range: sentence.range, text })
            };
            Ok((super::edit::apply(text, sentences(text).into_iter().filter_map(edit).collect()), "bt"))
        })
    }

    fn digest(&self) -> String {
        self.digest.clone()
    }

    fn needs_english(&self) -> bool {
        true
    }

    fn notes(&self) -> Vec<String> {
        let [all, dropped] =
            locked(&self.tally).values().fold([0, 0], |[all, dropped], counts| [all + counts[0], dropped + counts[1]]);
        let note = format!(
            "{dropped} of {all} back-translations were dropped: empty, looping, not in English, or without a protected word"
        );
        (dropped > 0).then_some(note).into_iter().collect()
    }
}
