//! A study of BoBA: each row's scores over its seeds, and the differences between rows.

use super::answers::{Case, add_cases};
use super::comparison::Comparison;
use super::overview::{CellSummary, Overview};
use super::selection::test_of;
use crate::results::answers::Answered;
use crate::results::{Results, Status, Trial};
use crate::stats::objective::Direction;
use crate::stats::verdict::Effect;
use crate::stats::{Estimate, Welch, mean};
use crate::study::Metric;
use crate::study::Split;
use crate::study::boba::{BASELINE_STAGE, BobaDesign, Group, MAIN_STAGE, Stage};

pub struct BobaAnalysis<'a> {
    pub results: &'a Results,
    pub design: &'a BobaDesign,
    /// The rows that have a finished trial for every seed.
    pub rows: Vec<Row<'a>>,
    pub unfinished: Vec<&'a Stage>,
    /// One row against another, by F1 on the out-of-domain test sets.
    pub comparisons: Vec<Comparison>,
}

#[derive(Clone)]
pub struct Row<'a> {
    pub stage: &'a Stage,
    pub group: Group,
    pub title: &'a str,
    /// One for each seed.
    pub trials: Vec<&'a Trial>,
}

impl<'a> BobaAnalysis<'a> {
    /// `None` if the results are of another kind of study.
    pub fn of(results: &'a Results) -> Option<Self> {
        let design = results.manifest.study.boba.as_ref()?;
        let mut analysis = Self { results, design, rows: Vec::new(), unfinished: Vec::new(), comparisons: Vec::new() };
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
        // BoBA is compared with each row that was also trained on every out-of-domain set. Then every row is compared
        // with the baseline.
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
        let comparisons =
            Comparison::adjust(pairs.filter_map(|(row, against)| analysis.compare(row, against)).collect());
        Some(Self { comparisons, ..analysis })
    }

    /// A row's score is its F1 on the out-of-domain test sets.
    pub fn overview(&self) -> Overview<'_> {
        let (results, design) = (self.results, self.design);
        let score = |row: &Row<'_>, split| self.score(row, split, &design.out_of_domain, Metric::F1);
        let measured = |row: &Row<'_>| {
            Some(CellSummary {
                metric: Some(row.trials[0].metric.clone()),
                kept_seeds: (0..design.seeds).collect(),
                n: Some(design.seeds),
                validation: score(row, Split::Validation).map(|score| score.mean),
                validation_direction: Some(Direction::Max),
                ..CellSummary::new(design.cell(&row.stage.name), score(row, Split::Test)?)
            })
        };
        let published = results.published.iter().map(|printed| {
            CellSummary::new(printed.cell.clone(), Estimate { mean: printed.mean, deviation: None, half_width: None })
        });
        Overview {
            cells: self.rows.iter().filter_map(measured).chain(published).collect(),
            comparisons: &self.comparisons,
            unfinished: self.unfinished.iter().map(|stage| design.cell(&stage.name)).collect(),
            failed: results.trials.iter().filter(|trial| trial.status == Status::Failed).count(),
            ..Overview::default()
        }
    }

    /// Each comparison with its two rows: the one that is judged, and the one that it is set against.
    pub fn compared(&self) -> impl Iterator<Item = (&Comparison, &Row<'a>, &Row<'a>)> {
        self.comparisons
            .iter()
            .filter_map(|one| Some((one, self.row(&one.cell.augmentation)?, self.row(&one.baseline)?)))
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

    /// A row's score on all the questions of `domains` together, as a mean over its seeds.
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

    fn compare(&self, row: &Row<'a>, against: &Row<'a>) -> Option<Comparison> {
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
        let comparison = Comparison::new(
            self.design.cell(&row.stage.name),
            &against.stage.name,
            effect,
            Direction::Max,
            self.margin(),
        );
        let [ours, theirs] = [row, against].map(|row| test_of(&row.trials));
        Some(Comparison {
            welch: Welch::of(&ours, &theirs),
            all_seeds: Some((comparison.effect.difference, comparison.chance_of_beating(&ours, &theirs))),
            on_validation: Some(on_validation.difference),
            ..comparison
        })
    }
}
