//! Cells and comparisons as plain rows: `summary --json`, and the same as polars frames.

use polars::prelude::{Column, DataFrame};
use serde::Serialize;

use crate::analysis::answers::{Scored, Tally};
use crate::analysis::boba::{BobaAnalysis, Contrast, Row};
use crate::analysis::{Analysed, Analysis, CellResult, Comparison, test_of};
use crate::report;
use crate::results::{Origin, Results, Status, frame};
use crate::stats::objective::Direction;
use crate::stats::verdict::{Source, Verdict};
use crate::stats::{Estimate, Welch};
use crate::study::{Cell, Metric, Split};
use crate::system::error::Result;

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
    /// What a reader must know before trusting the verdicts.
    warnings: Vec<String>,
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
    /// Which way the test score is better.
    direction: Direction,
    /// The first repeat's.
    config: Option<u32>,
    kept_seeds: Vec<u32>,
    n: Option<u32>,
    mean: f64,
    sd: Option<f64>,
    ci_low: Option<f64>,
    ci_high: Option<f64>,
    validation: Option<f64>,
    validation_direction: Option<Direction>,
}

#[derive(Debug, Clone, Serialize)]
struct ComparisonRow {
    #[serde(flatten)]
    cell: Cell,
    baseline: String,
    difference: f64,
    direction: Direction,
    margin: f64,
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
    fn scored(cell: Cell, score: Estimate) -> Self {
        Self {
            cell,
            metric: None,
            direction: Direction::Max,
            config: None,
            kept_seeds: Vec::new(),
            n: None,
            mean: score.mean,
            sd: score.deviation,
            ci_low: score.half_width.map(|half| score.mean - half),
            ci_high: score.half_width.map(|half| score.mean + half),
            validation: None,
            validation_direction: None,
        }
    }

    fn of(analysis: &Analysis<'_>, result: &CellResult<'_>) -> Self {
        let (first, objective) = (result.runs.first(), analysis.objective(&result.cell.dataset));
        Self {
            metric: result.metric_name().map(str::to_owned),
            config: first.map(|run| run.config),
            kept_seeds: first.iter().flat_map(|run| run.kept()).map(|trial| trial.key.slot.seed).collect(),
            n: first.map(|_| result.kept().len() as u32),
            direction: objective.test.direction,
            validation: result.validation(),
            validation_direction: first.and(objective.validation.as_ref()).map(|measure| measure.direction),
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
            direction: comparison.direction,
            margin: comparison.margin,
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

impl Results {
    /// The cells and the verdicts.
    pub fn summary(&self) -> Result<Summary> {
        let analysed = Analysed::of(self)?;
        let (text, html) = report::in_brief(&analysed);
        let (cells, comparisons, unfinished, failed) = match &analysed {
            Analysed::Arms(analysis) => of_arms(analysis),
            Analysed::Boba(analysis) => of_boba(analysis),
            Analysed::Answers(scored) => of_answers(self, scored),
        };
        let shared = if let Analysed::Arms(analysis) = &analysed { analysis.shared_margin() } else { None };
        let (name, origin) = (self.name().into(), self.manifest.origin);
        let (margin, warnings) = (shared.unwrap_or(self.manifest.study.protocol.margin), report::warnings(&analysed));
        Ok(Summary { name, origin, margin, cells, comparisons, unfinished, failed, warnings, text, html })
    }
}

/// The cells, the comparisons, the unfinished cells, and how many trials failed.
type Rows = (Vec<CellRow>, Vec<ComparisonRow>, Vec<Cell>, usize);

fn of_arms(analysis: &Analysis<'_>) -> Rows {
    (
        analysis.cells.iter().map(|result| CellRow::of(analysis, result)).collect(),
        analysis.comparisons.iter().map(ComparisonRow::of).collect(),
        analysis.unfinished.iter().map(|&cell| cell.clone()).collect(),
        analysis.count(Status::Failed),
    )
}

/// A cell for each domain, with its F1 and that score's interval over contexts.
fn of_answers(results: &Results, scored: &Scored) -> Rows {
    let row = |(cell, (_, tally)): (&Cell, (&str, Tally))| CellRow {
        metric: Some(Metric::F1.to_string()),
        n: Some(tally.questions as u32),
        ..CellRow::scored(cell.clone(), tally.f1_estimate())
    };
    let cells = results.manifest.study.cells.iter().zip(Tally::by(&scored.cases, |case| &case.domain));
    (cells.map(row).collect(), Vec::new(), Vec::new(), 0)
}

/// A row's score is its F1 on the out-of-domain test sets.
fn of_boba(analysis: &BobaAnalysis<'_>) -> Rows {
    let (results, design) = (analysis.results, analysis.design);
    let score = |row: &Row<'_>, split| analysis.score(row, split, &design.out_of_domain, Metric::F1);
    let measured = |row: &Row<'_>| {
        Some(CellRow {
            metric: Some(row.trials[0].metric.clone()),
            kept_seeds: (0..design.seeds).collect(),
            n: Some(design.seeds),
            validation: score(row, Split::Validation).map(|score| score.mean),
            validation_direction: Some(Direction::Max),
            ..CellRow::scored(design.cell(&row.stage.name), score(row, Split::Test)?)
        })
    };
    let published = results.published.iter().map(|printed| {
        CellRow::scored(printed.cell.clone(), Estimate { mean: printed.mean, deviation: None, half_width: None })
    });
    let comparison = |Contrast { row, against, effect, verdict, p_holm, .. }: &Contrast<'_>| {
        let tests = [row, against].map(|row| test_of(&row.trials));
        ComparisonRow::of(&Comparison {
            cell: design.cell(&row.stage.name),
            baseline: against.stage.name.clone(),
            effect: effect.clone(),
            direction: Direction::Max,
            margin: analysis.margin(),
            draws_samples: false,
            verdict: *verdict,
            p_holm: *p_holm,
            welch: Welch::of(&tests[0], &tests[1]),
            all_seeds: Some((effect.difference, crate::stats::chance_of_beating(&tests[0], &tests[1]))),
            failed: None,
            worth_examples: None,
            remedies: Vec::new(),
            alone: Vec::new(),
        })
    };
    (
        analysis.rows.iter().filter_map(measured).chain(published).collect(),
        analysis.contrasts.iter().map(comparison).collect(),
        analysis.unfinished.iter().map(|stage| design.cell(&stage.name)).collect(),
        results.trials.iter().filter(|trial| trial.status == Status::Failed).count(),
    )
}

impl Summary {
    /// Shows the scores and the verdicts in an evcxr notebook.
    pub fn evcxr_display(&self) {
        crate::report::notebook::show(&self.html);
    }

    /// Whether some cell lacks its result because a trial failed.
    pub fn is_held_up(&self) -> bool {
        self.failed > 0 && !self.unfinished.is_empty()
    }

    /// A row for each finished cell. If lower is better in any, a last column `direction` has `min` or `max`.
    pub fn cells(&self) -> Result<DataFrame> {
        let frame = frame!(&self.cells, |row| {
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
        })?;
        with_directions(frame, self.cells.iter().map(|row| row.direction))
    }

    /// A row for each arm against each of its baselines. It has a column `direction` as [`Self::cells`] does.
    pub fn comparisons(&self) -> Result<DataFrame> {
        let frame = frame!(&self.comparisons, |row| {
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
        })?;
        with_directions(frame, self.comparisons.iter().map(|row| row.direction))
    }
}

fn with_directions(mut frame: DataFrame, directions: impl Iterator<Item = Direction>) -> Result<DataFrame> {
    let names: Vec<&str> =
        directions.map(|direction| if direction == Direction::Min { "min" } else { "max" }).collect();
    if names.contains(&"min") {
        frame.with_column(Column::new("direction".into(), names))?;
    }
    Ok(frame)
}

impl std::fmt::Display for Summary {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str(&self.text)
    }
}
