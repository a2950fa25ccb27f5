//! A study of BoBA: each row's scores over its seeds, and the differences between rows.

use super::answers::{Case, add_cases};
use crate::results::answers::Answered;
use crate::results::{Results, Status, Trial};
use crate::stats::verdict::{Effect, Verdict};
use crate::stats::{Estimate, holm_among, mean};
use crate::study::Metric;
use crate::study::Split;
use crate::study::boba::{BASELINE_STAGE, BobaDesign, Group, MAIN_STAGE, Stage};

pub struct BobaAnalysis<'a> {
    pub results: &'a Results,
    pub design: &'a BobaDesign,
    /// Those that have all their seeds.
    pub rows: Vec<Row<'a>>,
    pub unfinished: Vec<&'a Stage>,
    pub contrasts: Vec<Contrast<'a>>,
}

#[derive(Clone)]
pub struct Row<'a> {
    pub stage: &'a Stage,
    pub group: Group,
    pub title: &'a str,
    /// One for each seed.
    pub trials: Vec<&'a Trial>,
}

/// One row against another, by F1 on the out-of-domain test sets.
pub struct Contrast<'a> {
    pub row: Row<'a>,
    pub against: Row<'a>,
    pub effect: Effect,
    pub verdict: Verdict,
    pub p_holm: Option<f64>,
    /// The same on the validation sets, as the poster has it.
    pub on_validation: Effect,
}

impl<'a> BobaAnalysis<'a> {
    pub fn of(results: &'a Results, design: &'a BobaDesign) -> Self {
        let mut analysis = Self { results, design, rows: Vec::new(), unfinished: Vec::new(), contrasts: Vec::new() };
        for (stage, (group, title)) in design.stages.iter().filter_map(|stage| Some((stage, stage.row.as_ref()?))) {
            match (0..design.seeds)
                .map(|seed| analysis.trial(stage, seed))
                .collect::<Option<Vec<_>>>()
                .filter(|all| !all.is_empty())
            {
                Some(trials) => analysis.rows.push(Row { stage, group: *group, title, trials }),
                None => analysis.unfinished.push(stage),
            }
        }
        // BoBA against whatever has seen as much as it has, and then every row against the baseline.
        let is_rival = |row: &&Row<'_>| {
            let has_seen_all = analysis
                .design
                .lineage(row.stage)
                .into_iter()
                .flat_map(|stage| &stage.datasets)
                .filter(|name| design.out_of_domain.contains(name));
            row.stage.name != MAIN_STAGE
                && crate::stats::order::distinct(has_seen_all).len() == design.out_of_domain.len()
        };
        let (main, baseline) = (analysis.row(MAIN_STAGE), analysis.row(BASELINE_STAGE));
        let rivals = analysis.rows.iter().filter(is_rival).filter_map(|rival| {
            main.map(|main| if rival.group == Group::Proposals { (rival, main) } else { (main, rival) })
        });
        let others =
            analysis.rows.iter().filter(|row| ![BASELINE_STAGE, MAIN_STAGE].contains(&row.stage.name.as_str()));
        let pairs = main.zip(baseline).into_iter().chain(rivals).chain(others.filter_map(|row| Some((row, baseline?))));
        let mut contrasts: Vec<Contrast<'a>> =
            pairs.filter_map(|(row, against)| analysis.contrast(row, against)).collect();
        let adjusted = holm_among(contrasts.iter().map(|contrast| contrast.effect.p_value()));
        contrasts.iter_mut().zip(adjusted).for_each(|(contrast, p)| contrast.p_holm = p);
        Self { contrasts, ..analysis }
    }

    fn trial(&self, stage: &Stage, seed: u32) -> Option<&'a Trial> {
        let (key, trials) = (self.design.key(&stage.name, seed), &self.results.trials);
        trials
            .binary_search_by(|trial| trial.key.cmp(&key))
            .ok()
            .map(|place| &trials[place])
            .filter(|trial| trial.status != Status::Failed)
    }

    pub fn row(&self, name: &str) -> Option<&Row<'a>> {
        self.rows.iter().find(|row| row.stage.name == name)
    }

    pub fn margin(&self) -> f64 {
        self.results.manifest.study.protocol.margin
    }

    pub fn questions(&self, split: Split, domain: &str) -> usize {
        self.results
            .extras
            .datasets
            .get(domain)
            .and_then(|facts| facts.questions.get(&split))
            .map_or(0, |questions| questions.contexts.len())
    }

    /// Over seeds, of a score that is pooled over the questions of `domains`.
    pub fn score(&self, row: &Row<'_>, split: Split, domains: &[String], metric: Metric) -> Option<Estimate> {
        self.stored(row, split, domains, &metric.to_string())
    }

    /// The mean weight that the gate gives to an expert, in percent.
    pub fn gate(&self, row: &Row<'_>, domain: &String, expert: usize) -> Option<Estimate> {
        self.stored(row, Split::Test, std::slice::from_ref(domain), &format!("gate{expert}"))
    }

    fn stored(&self, row: &Row<'_>, split: Split, domains: &[String], metric: &str) -> Option<Estimate> {
        let total = Some(domains.iter().map(|domain| self.questions(split, domain)).sum::<usize>())
            .filter(|&total| total > 0)?;
        let pooled = |trial: &&Trial| {
            let share = |domain: &String| {
                let mut own =
                    trial.scores.iter().filter(|score| score.split == split && score.domain.as_ref() == Some(domain));
                Some(
                    own.find(|score| score.metric == metric)?.value * self.questions(split, domain) as f64
                        / total as f64,
                )
            };
            domains.iter().map(share).sum::<Option<f64>>()
        };
        Some(Estimate::of(&row.trials.iter().map(pooled).collect::<Option<Vec<_>>>()?))
    }

    /// The optimiser steps of a row and of all the stages before it, averaged over seeds.
    pub fn steps(&self, row: &Row<'_>) -> f64 {
        let lineage = self.design.lineage(row.stage);
        let of_seed = |seed| lineage.iter().filter_map(|stage| self.trial(stage, seed)?.steps).map(f64::from).sum();
        mean(&(0..self.design.seeds).map(of_seed).collect::<Vec<f64>>())
    }

    /// The names of a mixture's experts, in its gate's order.
    pub fn experts(&self, row: &Row<'a>) -> &'a [String] {
        let lineage = self.design.lineage(row.stage);
        lineage.into_iter().find(|stage| stage.parents.len() > 1).map_or(&[], |stage| &stage.parents)
    }

    /// Whether the validation set of one of `domains` chose the epoch of any stage.
    pub fn chose(&self, domains: &[String]) -> bool {
        self.design
            .stages
            .iter()
            .any(|stage| stage.setting("epochs") > 1.0 && stage.datasets.iter().any(|name| domains.contains(name)))
    }

    /// A trial's answers out of domain.
    pub fn cases(&self, trial: &Trial, split: Split) -> Option<Vec<Case>> {
        let mut cases = Vec::new();
        for domain in &self.design.out_of_domain {
            let questions = self.results.extras.datasets.get(domain)?.questions.get(&split)?;
            add_cases(&mut cases, domain, questions, Answered::stored(trial, &format!("{split}:{domain}"))?);
        }
        Some(cases).filter(|cases| !cases.is_empty())
    }

    fn contrast(&self, row: &Row<'a>, against: &Row<'a>) -> Option<Contrast<'a>> {
        let effect = |split: Split| {
            let contexts: Vec<u32> = self.cases(row.trials[0], split)?.iter().map(|case| case.context).collect();
            let scores = |trial: &Trial| {
                let each = self
                    .design
                    .out_of_domain
                    .iter()
                    .map(|domain| trial.predictions_of(&format!("{split}:{domain}/f1")));
                Some(each.collect::<Option<Vec<_>>>()?.concat()).filter(|scores| scores.len() == contexts.len())
            };
            let differences =
                |(a, b): (&&Trial, &&Trial)| Some(scores(a)?.iter().zip(scores(b)?).map(|(a, b)| a - b).collect());
            Some(Effect::over_contexts(
                &row.trials.iter().zip(&against.trials).map(differences).collect::<Option<Vec<_>>>()?,
                &contexts,
            ))
        };
        let (effect, on_validation) = (effect(Split::Test)?, effect(Split::Validation)?);
        Some(Contrast {
            row: row.clone(),
            against: against.clone(),
            verdict: effect.verdict(self.margin()),
            effect,
            p_holm: None,
            on_validation,
        })
    }
}
