//! A study of paired rounds: which trials make each cell, and where each arm stands against its baseline.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::arms::Analysis;
use super::cells::CellResult;
use super::comparison::{Comparison, Rounds};
use super::pairs;
use super::search::{Search, Searches};
use super::selection::test_of;
use super::verdicts::described;
use crate::protocol::rounds::{self as protocol, Record, round_score};
use crate::results::{Results, Trial};
use crate::stats::decision::Decision;
use crate::stats::order::distinct;
use crate::stats::sequence::{MIN_ROUNDS, RoundScore, Rules, Sequence, Standing};
use crate::stats::verdict::{Effect, Verdict};
use crate::stats::{Estimate, Welch, mean};
use crate::study::{BASELINE, Cell};

/// Each measured arm's rounds, as the protocol went through them when it ran the study.
pub fn records<'a>(rounds: &'a protocol::Rounds, results: &'a Results) -> Vec<Record<'a>> {
    rounds.contests.iter().flat_map(|contest| contest.replay(&results.trials)).collect()
}

/// Each cell as one search, whose final seeds are its rounds. A measured cell has only the rounds that some decision
/// used, so its score does not depend on how many later ones were under way.
pub fn searches(results: &Results, records: &[Record<'_>]) -> Searches {
    let (trials, study) = (&results.trials, &results.manifest.study);
    let used =
        records.iter().flat_map(|record| &record.trials).flat_map(|[own, baseline, _]| [&own.key, &baseline.key]);
    let (used, is_measured) = (used.collect::<BTreeSet<_>>(), study.setup.is_some());
    let (mut searches, mut run) = (Vec::new(), 0);
    for own in trials.chunk_by(|a, b| a.key.cell == b.key.cell) {
        let places = |wanted: &dyn Fn(&Trial) -> bool| -> Vec<usize> {
            (run..run + own.len()).filter(|&place| trials[place].is_result() && wanted(&trials[place])).collect()
        };
        let is_searched = |Trial { key, .. }: &Trial| {
            let is_planned = key.slot.config < study.protocol.configs && key.slot.seed < study.protocol.search_seeds;
            is_measured && key.repeat == 0 && is_planned && !key.slot.short
        };
        searches.push(Search {
            run,
            searched: places(&is_searched),
            finals: places(&|trial| !is_measured || used.contains(&trial.key)),
            keep: u32::MAX,
            configs: if is_measured { study.protocol.configs } else { 1 },
        });
        run += own.len();
    }
    Searches::listed(trials, &searches)
}

/// An arm that stopped early missed some training samples, which may have been easier or harder than the others. The
/// baseline trained on them all, so it shows by how much. Two cells' means then differ by their paired difference.
pub fn align_means(analysis: &mut Analysis<'_>) {
    let aligned = |result: &CellResult<'_>| {
        let baseline = analysis.cell(&result.cell.with_arm(BASELINE)).unwrap_or(result);
        Estimate::with_control(&test_of(&result.kept()), &test_of(&baseline.kept()))
    };
    let scores: Vec<Estimate> = analysis.cells.iter().map(aligned).collect();
    analysis.cells.iter_mut().zip(scores).for_each(|(result, score)| result.score = score);
}

/// The trials of the rounds that both cells have, in their order.
fn paired<'a>([arm, baseline]: [&CellResult<'a>; 2]) -> Vec<[&'a Trial; 2]> {
    let partners: BTreeMap<u32, &Trial> = baseline.kept().into_iter().map(|trial| (trial.key.repeat, trial)).collect();
    arm.kept().into_iter().filter_map(|trial| Some([trial, *partners.get(&trial.key.repeat)?])).collect()
}

/// Each arm against the baseline, and the further pairs that the study asks for.
pub fn comparisons(analysis: &Analysis<'_>, records: &[Record<'_>]) -> Vec<Comparison> {
    let design = &analysis.results.manifest.study;
    let baselines = |arm: &str| {
        let asked = design.compare.iter().filter(|(first, _)| first == arm).map(|(_, second)| second.as_str());
        distinct((arm != BASELINE).then_some(BASELINE).into_iter().chain(asked))
    };
    let records: HashMap<&Cell, &Record<'_>> = records.iter().map(|record| (record.cell, record)).collect();
    let mut comparisons = Vec::new();
    for pairs in pairs::by_setting(analysis, baselines) {
        for &[arm, baseline] in &pairs {
            let rounds = match records.get(arm.cell).filter(|_| baseline.cell.augmentation == BASELINE) {
                Some(record) => rounds_of(record.standings.clone(), record.trials.iter().map(|round| &round[..])),
                None => replay(analysis, [arm, baseline], pairs.len()),
            };
            comparisons.extend(rounds.map(|rounds| judged(analysis, [arm, baseline], rounds)));
        }
    }
    Comparison::adjust(comparisons)
}

/// For a pair that the protocol did not judge. It goes through the rounds that both cells have, in their order, up to
/// the first that decides.
fn replay(analysis: &Analysis<'_>, [arm, baseline]: [&CellResult<'_>; 2], arms: usize) -> Option<Rounds> {
    let dataset = &arm.cell.dataset;
    let gold = analysis.results.extras.datasets.get(dataset).map_or(&[][..], |facts| &facts.test_gold);
    let score = |trial: &Trial| RoundScore {
        score: analysis.direction(dataset).sign() * trial.test.unwrap_or_default(),
        ..arm.metric().map(|metric| round_score(metric, gold, trial)).unwrap_or_default()
    };
    let paired = paired([arm, baseline]);
    let mut sequence = Sequence::new(Rules { margin: analysis.margin(dataset), arms, folds: analysis.folds(dataset) });
    let mut standings: Vec<Standing> = Vec::new();
    for [ours, theirs] in &paired {
        if standings.last().is_some_and(|standing| standing.decision() != Decision::Undecided) {
            break;
        }
        sequence.push(&score(ours), &[&score(theirs)]);
        standings.push(sequence.standing());
    }
    rounds_of(standings, paired.iter().map(|round| &round[..]))
}

/// `None` before the first round.
fn rounds_of<'a>(standings: Vec<Standing>, trials: impl Iterator<Item = &'a [&'a Trial]>) -> Option<Rounds> {
    // One trial may be both of a round's references.
    let seconds = |round: &[&Trial]| round.chunk_by(|a, b| a.key == b.key).map(|same| same[0].seconds).sum();
    let seconds: Option<Vec<f64>> = trials.map(seconds).collect();
    Some(Rounds { last: standings.last()?.clone(), seconds: seconds.map(|each| mean(&each)), standings })
}

fn judged(analysis: &Analysis<'_>, cells: [&CellResult<'_>; 2], rounds: Rounds) -> Comparison {
    let sign = analysis.direction(&cells[0].cell.dataset).sign();
    let comparison = described(analysis, cells, Effect::of_rounds(&rounds.last).scaled(sign));
    let [ours, theirs] = [0, 1].map(|side| paired(cells).iter().filter_map(|pair| pair[side].test).collect::<Vec<_>>());
    Comparison {
        welch: Welch::of(&ours, &theirs),
        all_seeds: Some((mean(&ours) - mean(&theirs), comparison.chance_of_beating(&ours, &theirs))),
        verdict: if rounds.last.rounds < MIN_ROUNDS { Verdict::CannotTell } else { comparison.verdict },
        decision: rounds.last.decision(),
        rounds: Some(rounds),
        ..comparison
    }
}
