//! Translates sentences there and back, keeps the results on disk, and makes rows of them.

use std::collections::{BTreeSet, HashMap};
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Instant;

use super::candidates::{self, Translation};
use super::sentences::{Sentence, sentences};
use crate::augment::augmenter::{Augmenter, Cost};
use crate::augment::cache::Cache;
use crate::augment::edit::{Draft, Edit};
use crate::augment::request::{Request, Sink};
use crate::augment::words::Scanner;
use crate::data::Example;
use crate::models::{Decoding, Translator};
use crate::nn::Device;
use crate::study::MethodSettings;
use crate::system::error::Result;
use crate::system::hash;
use crate::system::messages::{self, Meter};
use crate::system::stop::Stop;
use crate::system::threads::{self, locked};
use crate::text::prose::{agreeing, counted};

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
    /// False if the other language is English, since the texts are then in some third one.
    is_from_english: bool,
    digest: String,
    cache: Mutex<Cache<Translation>>,
    /// Each sentence's usable candidates, furthest first.
    ranked: Mutex<HashMap<String, Vec<String>>>,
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
            is_from_english: !pivot.eq_ignore_ascii_case("English"),
            digest,
            ranked: Mutex::default(),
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
            Translation {
                text: (*text).to_owned(),
                pivot: pivot.clone(),
                candidates: candidates.unwrap_or(vec![None]),
                seconds: 0.0,
            }
        };
        Ok(texts.iter().zip(&pivots).map(translation).collect())
    }

    /// Translates on every core, in batches of similar lengths. The batches do not depend on the number of cores.
    fn translate_all(&self, mut texts: Vec<&str>, stop: &Stop) -> Result<()> {
        texts.sort_by_key(|text| std::cmp::Reverse(text.len()));
        messages::status(format_args!("translating {}", counted(texts.len(), "sentence")));
        let (meter, next) = (Meter::new("sentences", texts.len(), "{wide_bar} {pos}/{len}"), AtomicUsize::new(0));
        let (batch, workers) = if self.device == Device::Cpu { (BATCH, threads::cores()) } else { (4 * BATCH, 1) };
        let batches: Vec<&[&str]> = texts.chunks(batch).collect();
        let work = |_| -> Result<()> {
            while let Some(batch) = batches.get(next.fetch_add(1, Ordering::Relaxed)) {
                stop.check()?;
                let started = Instant::now();
                let mut translations = self.translate(batch)?;
                let share = started.elapsed().as_secs_f64() / (batch.len() * workers.min(batches.len())) as f64;
                translations.iter_mut().for_each(|translation| translation.seconds = share);
                locked(&self.cache).add(translations)?;
                meter.advance(batch.len());
            }
            Ok(())
        };
        threads::each(0..workers, work).map(drop)
    }

    /// The `nth` furthest usable candidate for a sentence that has been translated, starting again after the last.
    fn candidate(&self, sentence: &Sentence<'_>, nth: usize) -> Option<String> {
        let mut ranked = locked(&self.ranked);
        if !ranked.contains_key(&sentence.written) {
            let translation = locked(&self.cache).get(&sentence.written)?.clone();
            let usable = candidates::usable(&translation, &self.scanner, self.is_from_english);
            let ordered = candidates::furthest_first(&translation.text, usable).into_iter().map(str::to_owned);
            ranked.insert(sentence.written.clone(), ordered.collect());
        }
        ranked[&sentence.written].iter().cycle().nth(nth).map(|candidate| sentence.in_its_conventions(candidate))
    }

    /// An edit for each sentence of a text that has been translated, except the sentences that hold an answer.
    pub fn edits(&self, draft: &Draft, nth: usize) -> Vec<Edit> {
        let free = sentences(&draft.text).into_iter().filter(|sentence| !draft.touches(&sentence.range));
        free.filter_map(|sentence| Some(Edit { text: self.candidate(&sentence, nth)?, range: sentence.range }))
            .collect()
    }
}

/// The sources' sentences as the translator reads them. Of a question, only the context is translated.
fn sentences_of(sources: &[&Example]) -> BTreeSet<String> {
    let texts = sources
        .iter()
        .flat_map(|source| [Some(&source.text).filter(|_| source.gold.is_none()), source.text_b.as_ref()]);
    texts.flatten().flat_map(|text| sentences(text)).map(|sentence| sentence.written).collect()
}

impl Augmenter for BackTranslation {
    fn prepare(&self, sources: &[&Example], stop: &Stop) -> Result<()> {
        let mut wanted = sentences_of(sources);
        wanted.retain(|text| locked(&self.cache).get(text).is_none());
        if wanted.is_empty() { Ok(()) } else { self.translate_all(wanted.iter().map(String::as_str).collect(), stop) }
    }

    fn make(&self, request: &Request<'_>, sink: Sink<'_>) -> Result<()> {
        let used = request.sources.iter().zip(&request.counts).filter(|(_, count)| **count > 0);
        self.prepare(&used.map(|(source, _)| *source).collect::<Vec<_>>(), &request.stop)?;
        let mut made: HashMap<String, usize> = HashMap::new();
        request.rewrite(sink, |draft, _| {
            let nth = *made.entry(draft.text.clone()).and_modify(|count| *count += 1).or_default();
            draft.edit(self.edits(draft, nth));
            Ok("bt")
        })
    }

    fn digest(&self) -> String {
        self.digest.clone()
    }

    fn needs_english(&self) -> bool {
        self.is_from_english
    }

    fn is_slow(&self) -> bool {
        true
    }

    fn cost(&self, request: &Request<'_>) -> Option<Cost> {
        let (cache, sentences) = (locked(&self.cache), sentences_of(request.sources));
        let seconds =
            sentences.iter().filter_map(|sentence| cache.get(sentence)).map(|translation| translation.seconds);
        Some(Cost { requests: sentences.len(), seconds: seconds.sum(), ..Cost::default() })
    }

    fn notes(&self, request: &Request<'_>) -> Vec<String> {
        let (cache, mut all, mut dropped) = (locked(&self.cache), 0, 0);
        for translation in sentences_of(request.sources).iter().filter_map(|sentence| cache.get(sentence)) {
            all += translation.candidates.len();
            dropped += translation.candidates.len()
                - candidates::usable(translation, &self.scanner, self.is_from_english).len();
        }
        let note = format!(
            "of {}, {} dropped: empty, looping, not in English, or without a protected word",
            counted(all, "back-translation"),
            agreeing(dropped, "was", "were")
        );
        (dropped > 0).then_some(note).into_iter().collect()
    }
}
