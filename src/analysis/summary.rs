//! Cells and comparisons as plain rows: `summary --json`, and the same as polars frames.

use polars::prelude::DataFrame;
use serde::Serialize;

use super::boba::{BobaAnalysis, Contrast, Row};
use super::{Analysis, CellResult, Comparison};
use crate::error::Result;
use crate::results::{Origin, frame};
use crate::stats::Welch;
use crate::stats::verdict::{Source, Verdict};
use crate::study::Cell;

/// A study's cells and comparisons. It displays as a table and the verdicts, and serialises as `summary --json`.
#[derive(Debug, Clone, Serialize)]
pub struct Summary {
    name: String,
    origin: Origin,
    margin: f64,
    cells: Vec<CellRow>,
    comparisons: Vec<ComparisonRow>,
    unfinished: Vec<Cell>,
    /// Trials that did not run to their end.
    failed: usize,
    #[serde(skip)]
    text: String,
    #[serde(skip)]
    html: String,
}

#[derive(Debug, Clone, Serialize)]
struct CellRow {
    #[serde(flatten)]
    cell: Cell,
    metric: Option<String>,
    /// The first repeat's.
    config: Option<u32>,
    kept_seeds: Vec<u32>,
    n: Option<u32>,
    mean: f64,
    sd: Option<f64>,
    ci_low: Option<f64>,
    ci_high: Option<f64>,
    validation: Option<f64>,
}

#[derive(Debug, Clone, Serialize)]
struct ComparisonRow {
    #[serde(flatten)]
    cell: Cell,
    baseline: String,
    difference: f64,
    p_greater: Option<f64>,
    p_less: Option<f64>,
    ci_low: Option<f64>,
    ci_high: Option<f64>,
    verdict: Verdict,
    covers: Vec<Source>,
    p_holm: Option<f64>,
    detectable: Option<f64>,
    difference_all_seeds: Option<f64>,
    chance_of_beating: Option<f64>,
}

impl CellRow {
    fn scored(cell: Cell, score: crate::stats::Summary) -> Self {
        Self {
            cell,
            metric: None,
            config: None,
            kept_seeds: Vec::new(),
            n: None,
            mean: score.mean,
            sd: score.deviation,
            ci_low: score.half_width.map(|half| score.mean - half),
            ci_high: score.half_width.map(|half| score.mean + half),
            validation: None,
        }
    }

    fn of(result: &CellResult<'_>) -> Self {
        let first = result.runs.first();
        Self {
            metric: result.metric_name().map(str::to_owned),
            config: first.map(|run| run.config),
            kept_seeds: first.iter().flat_map(|run| run.kept()).map(|trial| trial.key.slot.seed).collect(),
            n: first.map(|_| result.kept().len() as u32),
            validation: result.validation(),
            ..Self::scored(result.cell.clone(), result.score)
        }
    }
}

impl ComparisonRow {
    fn of(comparison: &Comparison) -> Self {
        let Comparison { effect, welch, all_seeds, .. } = comparison;
        Self {
            cell: comparison.cell.clone(),
            baseline: comparison.baseline.clone(),
            difference: effect.difference,
            p_greater: welch.map(Welch::p_greater),
            p_less: welch.map(Welch::p_less),
            ci_low: effect.interval().map(|[low, _]| low),
            ci_high: effect.interval().map(|[_, high]| high),
            verdict: comparison.verdict,
            covers: comparison.covers().into_iter().collect(),
            p_holm: comparison.p_holm,
            detectable: effect.detectable(),
            difference_all_seeds: all_seeds.map(|(difference, _)| difference),
            chance_of_beating: all_seeds.map(|(_, chance)| chance),
        }
    }
}

impl Summary {
    /// A row's score is its F1 on the out-of-domain test sets.
    pub(crate) fn of_boba(analysis: &BobaAnalysis<'_>, text: String, html: String) -> Self {
        let (results, design) = (analysis.results, analysis.design);
        let score = |row: &Row<'_>, split| analysis.score(row, split, &design.out_of_domain, crate::study::Metric::F1);
        let measured = |row: &Row<'_>| {
            Some(CellRow {
                metric: Some(row.trials[0].metric.clone()),
                kept_seeds: (0..design.seeds).collect(),
                n: Some(design.seeds),
                validation: score(row, "validation").map(|score| score.mean),
                ..CellRow::scored(design.cell(&row.stage.name), score(row, "test")?)
            })
        };
        let published = results.published.iter().map(|printed| {
            CellRow::scored(
                printed.cell.clone(),
                crate::stats::Summary { mean: printed.mean, deviation: None, half_width: None },
            )
        });
        let comparison = |Contrast { row, against, effect, verdict, p_holm, .. }: &Contrast<'_>| {
            let tests = [row, against].map(|row| super::test_of(&row.trials));
            ComparisonRow::of(&Comparison {
                cell: design.cell(&row.stage.name),
                baseline: against.stage.name.clone(),
                effect: effect.clone(),
                verdict: *verdict,
                p_holm: *p_holm,
                welch: Welch::of(&tests[0], &tests[1]),
                all_seeds: Some((effect.difference, crate::stats::chance_of_beating(&tests[0], &tests[1]))),
                failed: None,
                worth_examples: None,
                remedies: Vec::new(),
            })
        };
        Self {
            name: results.name().to_owned(),
            origin: results.manifest.origin,
            margin: analysis.margin(),
            cells: analysis.rows.iter().filter_map(measured).chain(published).collect(),
            comparisons: analysis.contrasts.iter().map(comparison).collect(),
            unfinished: analysis.unfinished.iter().map(|stage| design.cell(&stage.name)).collect(),
            failed: results.trials.iter().filter(|trial| trial.status == crate::results::Status::Failed).count(),
            text,
            html,
        }
    }

    /// Shows the scores and the verdicts in an evcxr notebook.
    pub fn evcxr_display(&self) {
        crate::notebook::show(&self.html);
    }

    /// `text` and `html` are how it displays.
    pub(crate) fn new(analysis: &Analysis<'_>, text: String, html: String) -> Self {
        Self {
            name: analysis.results.name().to_owned(),
            origin: analysis.origin(),
            margin: analysis.protocol().margin,
            cells: analysis.cells.iter().map(CellRow::of).collect(),
            comparisons: analysis.comparisons.iter().map(ComparisonRow::of).collect(),
            unfinished: analysis.unfinished.iter().map(|&cell| cell.clone()).collect(),
            failed: analysis.count(crate::results::Status::Failed),
            text,
            html,
        }
    }

    /// Whether some cell lacks its result because a trial failed.
    pub fn is_held_up(&self) -> bool {
        self.failed > 0 && !self.unfinished.is_empty()
    }

    /// A row for each finished cell.
    pub fn cells(&self) -> Result<DataFrame> {
        Ok(frame!(&self.cells, |row| {
            "model" => row.cell.model.as_str(),
            "dataset" => row.cell.dataset.as_str(),
            "size" => row.cell.size.to_string(),
            "augmentation" => row.cell.augmentation.as_str(),
            "config" => row.config,
            "n" => row.n,
            "mean" => row.mean,
            "sd" => row.sd,
            "ci_low" => row.ci_low,
            "ci_high" => row.ci_high,
        })?)
    }

    /// A row for each arm against each of its baselines.
    pub fn comparisons(&self) -> Result<DataFrame> {
        Ok(frame!(&self.comparisons, |row| {
            "model" => row.cell.model.as_str(),
            "dataset" => row.cell.dataset.as_str(),
            "size" => row.cell.size.to_string(),
            "augmentation" => row.cell.augmentation.as_str(),
            "baseline" => row.baseline.as_str(),
            "difference" => row.difference,
            "p_greater" => row.p_greater,
            "p_less" => row.p_less,
            "ci_low" => row.ci_low,
            "ci_high" => row.ci_high,
            "verdict" => serde_json::json!(row.verdict).as_str().map(str::to_owned),
        })?)
    }
}

impl std::fmt::Display for Summary {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str(&self.text)
    }
}
