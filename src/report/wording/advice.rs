//! What to do in each setting, and the phrases that the verdicts of both protocols share.

use serde::Serialize;

use super::reasons;
use crate::analysis::{Advice, Analysis, Comparison, DomainGain, tuning};
use crate::report::names::Names;
use crate::report::number::{fixed, setting};
use crate::report::units::Units;
use crate::stats::decision::Decision;
use crate::stats::order::grouped;
use crate::stats::sequence::MIN_ROUNDS;
use crate::stats::verdict::Verdict;
use crate::study::{BASELINE, CLEAN, Cell, TYPOS, TrainSize};
use crate::text::prose::{count, counted, list};

/// A study with more settings than this has its advice counted, and not spelt out for each.
const MOST_SETTINGS: usize = 4;
/// So has one whose advice would be longer than this, and would not fit the first screen of a phone.
const MOST_CHARACTERS: usize = 450;

/// Follows an effect that holds only when it is taken alone.
pub const FAILS_HOLM: &str = "It does not survive Holm's correction for the study's other comparisons.";

/// One comparison in words.
#[derive(Serialize)]
pub struct Statement {
    /// The arm's cell.
    #[serde(skip)]
    pub cell: Cell,
    pub verdict: Verdict,
    pub label: &'static str,
    pub claim: String,
    pub evidence: String,
    pub detail: String,
}

/// The start of a sentence about the setting of `cell`, such as "With 500 examples of SST-2".
pub fn with_setting(analysis: &Analysis<'_>, names: &Names<'_>, cell: &Cell) -> String {
    let trained_on = analysis.cell(cell).and_then(|result| result.kept().first()?.examples);
    let size = match (cell.size, trained_on) {
        (TrainSize::Rows(rows), _) => counted(rows, "example"),
        (TrainSize::PerClass(rows), _) => format!("{} per class", counted(rows, "example")),
        (TrainSize::Full, Some(rows)) => format!("{} training examples", count(rows as usize)),
        (TrainSize::Full, None) => "the full training set".into(),
    };
    let dataset = (analysis.axis(|cell| &cell.dataset).len() > 1).then(|| names.dataset(&cell.dataset));
    let model = (analysis.axis(|cell| &cell.model).len() > 1).then(|| names.model(&cell.model));
    let [dataset, model] = [("of", dataset), ("for", model)]
        .map(|(word, name)| name.map_or(String::new(), |name| format!(" {word} {name}")));
    format!("With {size}{dataset}{model}")
}

/// `1 point`, `0.35 points`, or `0.02 in WER`, for a `number` that is already written out.
pub fn amount(number: &str, units: Units<'_>) -> String {
    match (units.are_points(), number) {
        (true, "1") => "1 point".into(),
        (true, _) => format!("{number} points"),
        (false, _) => format!("{number} in {}", units.metric),
    }
}

pub fn margin(comparison: &Comparison, units: Units<'_>) -> String {
    amount(&setting(comparison.margin), units)
}

/// What the test score of `dataset` is of, if its goal is robustness: " on mistyped texts".
pub fn on_goal(analysis: &Analysis<'_>, dataset: &str) -> String {
    match analysis.results.manifest.study.dataset(dataset).and_then(|own| own.robust_to.as_deref()) {
        Some(TYPOS) => " on mistyped texts".into(),
        goal => goal.map_or(String::new(), |domain| format!(" on {domain}")),
    }
}

/// The sentence that gives a comparison's gain on each further test set, if it has any.
pub fn on_domains(analysis: &Analysis<'_>, comparison: &Comparison) -> Option<String> {
    let units = Units::of(analysis, &comparison.cell.dataset);
    let is_clean = |one: &DomainGain| one.domain == CLEAN && !on_goal(analysis, &comparison.cell.dataset).is_empty();
    let phrase = |one: &DomainGain| {
        let interval = one
            .interval
            .map_or(String::new(), |[low, high]| format!(" ({} to {})", units.signed(low), units.signed(high)));
        format!(
            "{}{interval} on {}",
            units.signed(one.difference),
            if is_clean(one) { "clean texts" } else { &one.domain }
        )
    };
    let may_lose = |one: &DomainGain| is_clean(one) && one.interval.is_some_and(|[low, _]| low < -comparison.margin);
    let doubt = match comparison.decision == Decision::Use && comparison.domains.iter().any(may_lose) {
        true => format!(" A loss of over {} on clean texts is not ruled out.", margin(comparison, units)),
        false => String::new(),
    };
    let phrases = Vec::from_iter(comparison.domains.iter().map(phrase));
    (!phrases.is_empty()).then(|| format!("It changes the score by {}.{doubt}", list(&phrases, "and")))
}

/// What to do, in a sentence or two for each setting. It is `None` if no arm has been compared with the baseline.
pub fn what_to_do(analysis: &Analysis<'_>) -> Option<String> {
    let all = Some(analysis.advice()).filter(|all| !all.is_empty())?;
    Some(for_each_setting(analysis, &all).unwrap_or_else(|| in_many_settings(&Names::of(analysis.results), &all)))
}

/// Whether the advice only counts the settings, so that a table must say which is which.
pub fn is_counted(analysis: &Analysis<'_>) -> bool {
    for_each_setting(analysis, &analysis.advice()).is_none()
}

fn for_each_setting(analysis: &Analysis<'_>, all: &[Advice<'_>]) -> Option<String> {
    match all {
        [only] => Some(sentences(analysis, only)),
        _ if all.len() > MOST_SETTINGS => None,
        few => Some(in_a_few_settings(analysis, &Names::of(analysis.results), few).join(" "))
            .filter(|text| text.len() <= MOST_CHARACTERS),
    }
}

/// What to do in one setting.
pub fn sentences(analysis: &Analysis<'_>, advice: &Advice<'_>) -> String {
    // The text starts with a word of ours, never with a user's name for something.
    capitalised(&in_one_setting(analysis, &Names::of(analysis.results), advice))
}

pub fn capitalised(text: &str) -> String {
    text[..1].to_uppercase() + &text[1..]
}

pub fn duration(seconds: f64) -> String {
    match seconds / 60.0 {
        ..1.0 => "under a minute".into(),
        minutes @ ..90.0 => counted(minutes.round() as usize, "minute"),
        minutes => format!("{} hours", fixed(minutes / 60.0, 1)),
    }
}

/// For the settings of these `baselines`, none of which has an interval yet. It starts in lower case.
pub fn too_few_rounds(analysis: &Analysis<'_>, baselines: &[Cell]) -> String {
    let seconds = baselines.iter().filter_map(|baseline| tuning::seconds_to_first_answer(analysis, baseline));
    let time = seconds.reduce(f64::min).map_or(String::new(), |seconds| {
        let about = if seconds < 60.0 { "" } else { "about " };
        format!(", which will take {about}{} more on one core or GPU, and less on several", duration(seconds))
    });
    format!("too few rounds to say. The first answer comes after {MIN_ROUNDS} rounds{time}.")
}

fn in_one_setting(analysis: &Analysis<'_>, names: &Names<'_>, advice: &Advice<'_>) -> String {
    let (units, arm) = (Units::of(analysis, &advice.cell.dataset), names.arm_in_sentence(&advice.cell.augmentation));
    if let Some(constant) = advice.constant {
        return format!(
            "{}, so this study says nothing about augmentation. Check the labels, or try more examples or another model.",
            reasons::learnt_nothing(constant)
        );
    }
    if advice.is_early() {
        return too_few_rounds(analysis, &[advice.cell.with_arm(BASELINE)]);
    }
    let arms = |decision: Decision| -> Vec<String> {
        let others = advice.all.iter().filter(|one| one.decision == decision && one.cell != advice.cell);
        others.map(|one| names.arm_in_sentence(&one.cell.augmentation)).collect()
    };
    let risk = advice.cost.map_or(String::new(), |cost| {
        format!(" That choice is unlikely to cost more than {}.", amount(&units.plain(cost), units))
    });
    match advice.decision() {
        Decision::Use => {
            let winners = Some(arms(Decision::Use)).filter(|winners| !winners.is_empty());
            let rivals = winners.map_or(String::new(), |winners| {
                format!(" It has the largest gain, though it is not shown to beat {}.", list(&winners, "or"))
            });
            format!("use {arm}.{rivals}{}", if arms(Decision::Undecided).is_empty() { "" } else { &risk })
        }
        Decision::Skip if advice.all.iter().any(|one| one.loses_on_clean()) => format!(
            "train without augmentation: no arm gains {}{} without losing as much on clean texts.",
            margin(advice.all[0], units),
            on_goal(analysis, &advice.cell.dataset)
        ),
        Decision::Skip => format!(
            "train without augmentation: {} less than {}, if anything.",
            match &arms(Decision::Skip)[..] {
                [only] => format!("{only} gains"),
                several => format!("{} each gain", list(several, "and")),
            },
            margin(advice.all[0], units)
        ),
        Decision::Undecided => {
            let choice = advice.chosen.map_or("train without augmentation".into(), |_| format!("go with {arm}"));
            format!("the study is undecided. For now, {choice}.{risk}")
        }
    }
}

/// Each setting has its own sentences, except that those in which every arm is skipped share one.
fn in_a_few_settings(analysis: &Analysis<'_>, names: &Names<'_>, all: &[Advice<'_>]) -> Vec<String> {
    let spelt_out = |one: &Advice<'_>| {
        format!("{}, {}", with_setting(analysis, names, &one.cell), in_one_setting(analysis, names, one))
    };
    let (skipped, others): (Vec<_>, Vec<_>) =
        all.iter().partition(|one| one.decision() == Decision::Skip && one.constant.is_none());
    match skipped.len() {
        0 | 1 => all.iter().map(spelt_out).collect(),
        _ if others.is_empty() => vec![in_many_settings(names, all)],
        several => {
            let rest = format!("In the other {several} settings, train without augmentation.");
            others.into_iter().map(spelt_out).chain([rest]).collect()
        }
    }
}

fn in_many_settings(names: &Names<'_>, all: &[Advice<'_>]) -> String {
    let outcome = |advice: &&Advice<'_>| match (advice.decision(), advice.cell.augmentation.as_str()) {
        _ if advice.constant.is_some() => (3, "the model has learnt nothing".to_owned()),
        _ if advice.is_early() => (2, "there are too few rounds to say".into()),
        (Decision::Undecided, _) => (2, "the study is undecided".into()),
        (_, BASELINE) => (1, "train without augmentation".into()),
        (_, arm) => (0, format!("use {}", names.arm_in_sentence(arm))),
    };
    let mut outcomes = grouped(all, outcome);
    outcomes.sort_by_key(|((rank, _), _)| *rank);
    let phrases: Vec<String> = outcomes.iter().map(|((_, phrase), own)| format!("{phrase} in {}", own.len())).collect();
    match &outcomes[..] {
        [((_, phrase), _)] if all.len() == 2 => format!("In both settings, {phrase}."),
        [((_, phrase), _)] => format!("In all {} settings, {phrase}.", all.len()),
        _ => format!("Of the {} settings, {}.", all.len(), phrases.join("; ")),
    }
}
