//! Decides which replies a request needs, gets those that the cache lacks, and makes rows of them.
//!
//! An example's replies are numbered. To give n rows, it takes its first n usable replies, and asks for at most
//! 2n + 1. So its rows do not depend on what else the cache holds. If it is still short of rows, the next run asks again
//! for the replies that a server left empty or broke off.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Mutex;
use std::time::{Instant, SystemTime};

use serde::{Deserialize, Serialize};

use super::cleaning::{Cleaned, Flaw, clean};
use super::endpoint::Endpoint;
use super::generator::{Generator, Query, Reply, rough_tokens};
use super::local::Local;
use super::prompt::Template;
use crate::augment::augmenter::{Augmenter, Cost};
use crate::augment::cache::{Cache, Cached};
use crate::augment::request::{Request, Row, Sink};
use crate::data::{Example, Label};
use crate::options::MethodSettings;
use crate::system::error::{Error, Result};
use crate::system::hash;
use crate::system::messages::{self, Meter};
use crate::system::stop::Stop;
use crate::system::threads::locked;
use crate::text::prose::{agreeing, count, counted, list};
use crate::text::spacing::lower_case_words;

/// Until a reply has been usable, no more than this many are asked for. So a wrong setting costs little.
const TRIAL_REPLIES: usize = 32;
/// Unless `max_tokens` is set, a reply may have this many tokens, and three more for each of its source's.
const SPARE_TOKENS: usize = 64;

/// A line of the cache.
#[derive(Serialize, Deserialize)]
struct Stored {
    key: String,
    #[serde(flatten)]
    reply: Reply,
    /// Since the reply before it arrived, so that the seconds of all replies add up to the time that they took.
    seconds: f64,
    arrived: SystemTime,
}

impl Cached for Stored {
    const FOLDER: &'static str = "replies";

    fn key(&self) -> &str {
        &self.key
    }

    fn is_provisional(&self) -> bool {
        self.reply.ending.may_pass()
    }
}

pub struct Writer {
    generator: Box<dyn Generator>,
    template: Template,
    operation: &'static str,
    max_tokens: Option<usize>,
    digest: String,
    /// A reply that arrived before this is from an earlier run.
    started: SystemTime,
    /// It stays locked while replies are generated, so that two trials never ask for the same one.
    cache: Mutex<Cache<Stored>>,
}

/// An example, and how many rows it is to give.
struct Order<'a> {
    example: &'a Example,
    classes: &'a [String],
    rows: usize,
}

/// One of an example's numbered replies, with its row, unless it has yet to be asked for.
struct Attempt<'a> {
    query: Query,
    answer: Option<(&'a Stored, std::result::Result<Cleaned, Flaw>)>,
}

/// What the cache holds for some orders.
#[derive(Default)]
struct Survey {
    /// The usable texts of each order.
    texts: Vec<Vec<String>>,
    /// The replies to ask for next, each with about as many tokens as its source has.
    missing: Vec<(Query, usize)>,
    trimmed: usize,
    dropped: BTreeMap<Flaw, usize>,
    /// Of the replies that were read, usable or not.
    cost: Cost,
}

impl Survey {
    fn dropped_in_words(&self) -> String {
        let kinds = self.dropped.iter().map(|(flaw, &replies)| format!("{} {}", count(replies), flaw.words()));
        list(&kinds.collect::<Vec<_>>(), "and")
    }
}

/// The text that a reply stands in for. In a pair it is the second.
fn rewritten(example: &Example) -> &str {
    example.text_b.as_ref().unwrap_or(&example.text)
}

fn orders<'a>(request: &Request<'a>) -> Vec<Order<'a>> {
    let order = |(&example, &rows)| Order { example, classes: request.classes, rows };
    request.sources.iter().zip(&request.counts).map(order).collect()
}

/// The orders that cover these requests with any seed. Within a class, the seed decides which examples give one row
/// more than the others, so each is to give as many as the most.
fn orders_for_any_seed<'a>(requests: &[Request<'a>]) -> Vec<Order<'a>> {
    let class = |order: &Order<'_>| if let Label::Class(class) = order.example.label { Some(class) } else { None };
    let mut all: Vec<Order<'a>> = Vec::new();
    let mut places: HashMap<usize, usize> = HashMap::new();
    for request in requests {
        let (orders, mut most) = (orders(request), HashMap::new());
        for order in &orders {
            most.entry(class(order)).and_modify(|most| *most = order.rows.max(*most)).or_insert(order.rows);
        }
        for (order, &index) in orders.into_iter().zip(request.indices) {
            let (rows, place) = (most[&class(&order)], *places.entry(index).or_insert(all.len()));
            if place == all.len() {
                all.push(order);
            }
            all[place].rows = all[place].rows.max(rows);
        }
    }
    all
}

impl Writer {
    pub fn new(settings: &MethodSettings, device: &str) -> Result<Self> {
        let template = Template::new(settings)?;
        let generator: Box<dyn Generator> = match &settings.endpoint {
            Some(address) => Box::new(Endpoint::new(address, settings)?),
            None => Box::new(Local::new(settings, device)?),
        };
        let model = generator.digest();
        Ok(Self {
            cache: Mutex::new(Cache::open(&model)?),
            digest: hash::digest([&model, &template.source]),
            operation: settings.built_in_prompt().unwrap_or("llm"),
            max_tokens: settings.max_tokens.map(|tokens| tokens.get().into()),
            started: SystemTime::now(),
            generator,
            template,
        })
    }

    /// The query for an example's `nth` reply.
    fn query(&self, example: &Example, prompt: &str, nth: usize) -> Query {
        let max_tokens = self.max_tokens.unwrap_or(SPARE_TOKENS + 3 * rough_tokens(rewritten(example)));
        // The example counts too, because a template that uses only the label gives many examples the same prompt.
        let parts = [prompt, &example.identity(), &nth.to_string(), &max_tokens.to_string()];
        let [a, b, c, d, ..] = hash::raw_digest(parts);
        // Some servers take only seeds that fit in a signed 32-bit number.
        Query {
            key: hash::digest(parts),
            prompt: prompt.into(),
            seed: u32::from_le_bytes([a, b, c, d]) >> 1,
            max_tokens,
        }
    }

    /// Goes through an order's replies until it has its rows. A reply for which `is_due` holds counts as missing.
    fn attempts<'a>(
        &self,
        cache: &'a Cache<Stored>,
        order: &Order<'_>,
        is_due: impl Fn(&Stored) -> bool,
    ) -> Result<Vec<Attempt<'a>>> {
        let prompt = self.template.render(order.example, order.classes)?;
        let (mut attempts, mut taken, mut awaited) = (Vec::new(), HashSet::new(), 0);
        for nth in 0..=2 * order.rows {
            if taken.len() + awaited == order.rows {
                break;
            }
            let query = self.query(order.example, &prompt, nth);
            let unless_repeated =
                |row: Cleaned| if taken.insert(lower_case_words(&row.text)) { Ok(row) } else { Err(Flaw::Repeat) };
            let stored = cache.get(&query.key).filter(|stored| !is_due(stored));
            let answer =
                stored.map(|stored| (stored, clean(&stored.reply, rewritten(order.example)).and_then(unless_repeated)));
            awaited += usize::from(answer.is_none());
            attempts.push(Attempt { query, answer });
        }
        Ok(attempts)
    }

    fn survey(&self, cache: &Cache<Stored>, orders: &[Order<'_>]) -> Result<Survey> {
        let (mut survey, mut seen) = (Survey::default(), HashSet::new());
        for order in orders {
            let mut attempts = self.attempts(cache, order, |_| false)?;
            if attempts.iter().filter(|attempt| matches!(attempt.answer, Some((_, Ok(_))))).count() < order.rows {
                attempts =
                    self.attempts(cache, order, |stored| stored.is_provisional() && stored.arrived < self.started)?;
            }
            let mut texts = Vec::new();
            for Attempt { query, answer } in attempts {
                // Examples with the same text share their replies, which are paid for and counted once.
                let is_first_use = seen.insert(query.key.clone());
                let Some((Stored { reply, seconds, .. }, row)) = answer else {
                    survey.missing.extend(is_first_use.then(|| (query, rough_tokens(rewritten(order.example)))));
                    continue;
                };
                if is_first_use {
                    let Reply { prompt_tokens, reply_tokens, .. } = *reply;
                    survey.cost += Cost { requests: 1, prompt_tokens, reply_tokens, seconds: *seconds };
                    match &row {
                        Ok(row) => survey.trimmed += usize::from(row.was_trimmed),
                        Err(flaw) => *survey.dropped.entry(*flaw).or_default() += 1,
                    }
                }
                texts.extend(row.ok().map(|row| row.text));
            }
            survey.texts.push(texts);
        }
        Ok(survey)
    }

    /// Asks for replies until each order is filled or has had all its attempts.
    fn fill(&self, orders: &[Order<'_>], stop: &Stop) -> Result<Survey> {
        /// Arms with the same model and prompt share their replies, so only one arm at a time may ask.
        static ASKING: Mutex<()> = Mutex::new(());
        let (mut cache, mut turn) = (locked(&self.cache), None);
        loop {
            cache.refresh()?;
            let mut survey = self.survey(&cache, orders)?;
            let replies = survey.cost.requests;
            if survey.texts.iter().all(Vec::is_empty) {
                if replies >= TRIAL_REPLIES || replies > 0 && survey.missing.is_empty() {
                    return Err(Error::input(format!("no reply from {} can be used", self.generator.name()))
                        .found(survey.dropped_in_words())
                        .help("change `prompt` or `llm`, or if the server was failing, run the command again; a model that reasons first needs a higher `max_tokens`"));
                }
                survey.missing.truncate(TRIAL_REPLIES - replies);
            }
            if survey.missing.is_empty() {
                return Ok(survey);
            }
            if turn.is_none() {
                // Look again, for what another arm got while this one waited.
                turn = Some(locked(&ASKING));
                continue;
            }
            self.generate(&mut cache, &survey.missing.into_iter().map(|(query, _)| query).collect::<Vec<_>>(), stop)?;
        }
    }

    /// Once `stop` is due, no further reply is asked for. Those that are on their way are paid for, and so are kept.
    fn generate(&self, cache: &mut Cache<Stored>, queries: &[Query], stop: &Stop) -> Result<()> {
        stop.check()?;
        self.generator.check()?;
        messages::status(format_args!(
            "asking {} for {}",
            self.generator.name(),
            agreeing(queries.len(), "reply", "replies")
        ));
        let (meter, shared) =
            (Meter::new("replies", queries.len(), "{wide_bar} {pos}/{len}"), Mutex::new((cache, Instant::now())));
        self.generator.generate(queries, &|query, reply| {
            let (cache, last_arrival) = &mut *locked(&shared);
            let seconds = std::mem::replace(last_arrival, Instant::now()).elapsed().as_secs_f64();
            meter.advance(1);
            cache.add(vec![Stored { key: query.key.clone(), reply, seconds, arrived: SystemTime::now() }])?;
            stop.check()
        })
    }

    /// What the cache holds for a request that has been answered.
    fn answered(&self, request: &Request<'_>) -> Survey {
        self.survey(&locked(&self.cache), &orders(request)).unwrap_or_default()
    }
}

impl Augmenter for Writer {
    /// A template may fail for some examples only, as one that looks up each label does.
    fn check(&self, examples: &[Example], _: &[usize], classes: &[String]) -> Result<()> {
        examples.iter().try_for_each(|example| self.template.render(example, classes).map(drop))
    }

    fn prepare_for(&self, requests: &[Request<'_>]) -> Result<()> {
        requests.first().map_or(Ok(()), |first| self.fill(&orders_for_any_seed(requests), &first.stop).map(drop))
    }

    fn make(&self, request: &Request<'_>, sink: Sink<'_>) -> Result<()> {
        for (source, texts) in self.fill(&orders(request), &request.stop)?.texts.into_iter().enumerate() {
            for text in texts {
                let mut example = request.sources[source].clone();
                *example.text_b.as_mut().unwrap_or(&mut example.text) = text;
                sink(Row { source, example, operation: self.operation })?;
            }
        }
        Ok(())
    }

    fn state_defaults(&self, settings: &mut MethodSettings) {
        self.generator.state_defaults(settings);
    }

    fn digest(&self) -> String {
        self.digest.clone()
    }

    fn is_slow(&self) -> bool {
        true
    }

    fn estimate(&self, requests: &[Request<'_>]) -> Result<Option<Cost>> {
        let mut cost = Cost::default();
        for (query, reply_tokens) in self.survey(&locked(&self.cache), &orders_for_any_seed(requests))?.missing {
            let prompt_tokens = self.generator.prompt_tokens(&query.prompt)?;
            cost += Cost { requests: 1, prompt_tokens, reply_tokens, seconds: 0.0 };
        }
        if cost.requests > 0 {
            self.generator.check()?;
        }
        Ok(Some(cost))
    }

    fn cost(&self, request: &Request<'_>) -> Option<Cost> {
        Some(self.answered(request).cost)
    }

    fn notes(&self, request: &Request<'_>) -> Vec<String> {
        let survey = self.answered(request);
        let (replies, dropped) = (agreeing(survey.cost.requests, "reply", "replies"), survey.dropped.values().sum());
        let lacking = request.counts.iter().sum::<usize>() - survey.texts.iter().map(Vec::len).sum::<usize>();
        let were = |number: usize| agreeing(number, "was", "were");
        let notes = [
            (
                survey.trimmed,
                format!("of {replies}, {} cleaned of a preamble, numbering, quotes or reasoning", were(survey.trimmed)),
            ),
            (dropped, format!("of {replies}, {} dropped: {}", were(dropped), survey.dropped_in_words())),
            (
                lacking,
                format!(
                    "the dose is short by {}, because some examples had too few usable replies",
                    counted(lacking, "row")
                ),
            ),
        ];
        notes.into_iter().filter(|(number, _)| *number > 0).map(|(_, note)| note).collect()
    }
}
