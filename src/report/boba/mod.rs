//! The report of a study of BoBA, or of the poster's printed numbers.

mod tables;
mod words;

use words::warnings;

use super::chart::{Axis, Chart, Look, Point, Series};
use super::findings::Findings;
use super::number::{points, signed};
use super::sections::{figure, printed};
use super::templates::fragment;
use super::wording::{verdict_name, wrapped};
use super::{Block, Page, answers, numbers, page};
use crate::analysis::boba::BobaAnalysis;
use crate::analysis::{Comparison, Overview};
use crate::results::Origin;
use crate::study::Metric;
use crate::study::Split;
use crate::study::boba::{BASELINE_STAGE, Group, MAIN_STAGE};
use crate::text::prose::counted;

impl Findings for BobaAnalysis<'_> {
    fn overview(&self) -> Overview<'_> {
        self.overview()
    }

    fn page(&self) -> Page {
        page(self)
    }

    fn terminal(&self) -> String {
        terminal(self)
    }

    fn in_brief(&self) -> String {
        fragment(&in_brief(self))
    }

    fn warnings(&self) -> Vec<String> {
        warnings(self)
    }
}

fn page(analysis: &BobaAnalysis<'_>) -> Page {
    let (results, design) = (analysis.results, analysis.design);
    let diagram = figure(
        "mixture",
        "The mixture has an expert for each domain. Its gate, another encoder, weights their scores for each start and end.",
        [Chart::mixture(&design.out_of_domain)],
    );
    let (provenance, sections) = if results.manifest.origin == Origin::Published {
        let sections = vec![
            ("answer", "The answer", answer(analysis)),
            (
                "scores",
                "As printed",
                [published(analysis)].into_iter().chain(results.extras.printed.iter().map(printed)).collect(),
            ),
            ("method", "Method", vec![diagram]),
        ];
        ("Published: the numbers as a poster printed them. There are no trials behind them here.".into(), sections)
    } else {
        let notes = Some(&results.manifest.notes)
            .filter(|notes| !notes.is_empty())
            .map(|notes| format!("Notes on the data. {}.", notes.join(". ")));
        let method = words::methods(analysis).into_iter().chain(notes).map(Block::Paragraph);
        let sections = vec![
            ("answer", "The answer", answer(analysis)),
            ("scores", "Scores", tables::scores(analysis).into_iter().map(Block::Table).collect()),
            ("effects", "Effects", vec![forest(analysis), Block::Table(tables::verdicts(analysis))]),
            ("gate", "The gate", gate(analysis)),
            ("errors", "Errors", errors(analysis)),
            ("augmentation", "What augmentation did to the contexts", tables::edits(analysis)),
            (
                "method",
                "Method",
                method
                    .chain([
                        diagram,
                        Block::Table(tables::settings(analysis)),
                        Block::Table(tables::datasets(analysis)),
                    ])
                    .collect(),
            ),
        ];
        (format!("Measured with augstudy: {}.", counted(results.trials.len(), "trial")), sections)
    };
    let missing = analysis.unfinished.len();
    let unfinished = (missing > 0)
        .then(|| format!(" Unfinished: {missing} of the study's {} rows are missing.", missing + analysis.rows.len()));
    Page {
        name: results.name().into(),
        question: "does a mixture of experts help out of domain?",
        provenance,
        headline: words::headline(analysis),
        sections: page::sections(sections, unfinished),
        methods: words::methods(analysis),
        numbers: quoted(analysis),
        ..Page::default()
    }
}

fn answer(analysis: &BobaAnalysis<'_>) -> Vec<Block> {
    let warnings =
        analysis.results.manifest.study.note.clone().into_iter().chain(warnings(analysis)).map(Block::Warning);
    let verdicts = Some(words::statements(analysis)).filter(|all| !all.is_empty()).map(Block::Verdicts);
    let coverage = words::coverage(analysis).map(Block::Paragraph);
    [Block::Paragraph(words::headline(analysis))].into_iter().chain(warnings).chain(verdicts).chain(coverage).collect()
}

/// The scores and the verdicts.
fn in_brief(analysis: &BobaAnalysis<'_>) -> Vec<Block> {
    let table = Some(tables::overview(analysis)).filter(|table| !table.is_empty());
    table.map(Block::Table).into_iter().chain(answer(analysis)).collect()
}

/// What `run` and `summary` print.
fn terminal(analysis: &BobaAnalysis<'_>) -> String {
    let part = |block: Block| match block {
        Block::Table(table) => wrapped(&table.caption, "", "") + &table.terminal(),
        Block::Verdicts(all) => {
            all.iter().map(|one| wrapped(&format!("{} {}", one.claim, one.evidence), "  - ", "    ")).collect()
        }
        Block::Warning(text) => wrapped(&text, "warning: ", "  "),
        Block::Paragraph(text) => wrapped(&text, "", ""),
        _ => String::new(),
    };
    in_brief(analysis).into_iter().map(part).collect::<Vec<_>>().join("\n").trim_end().to_owned()
}

/// A point for each of some named rows.
fn sideways(title: &str, axis: &str, rows: Vec<(String, usize, f64, Option<[f64; 2]>)>) -> Chart {
    let series = |(row, (_, style, value, interval)): (usize, &(String, usize, f64, _))| Series {
        name: String::new(),
        style: *style,
        look: Look::Points,
        points: vec![Point { interval: *interval, ..Point::at(*value, row as f64) }],
    };
    let series = rows.iter().enumerate().map(series).collect();
    Chart::new(
        title,
        Axis::Linear(axis.into()),
        Axis::Categories(String::new(), rows.into_iter().map(|(name, ..)| name).collect()),
        series,
    )
}

fn published(analysis: &BobaAnalysis<'_>) -> Block {
    let rows =
        analysis.results.published.iter().map(|printed| (printed.cell.augmentation.clone(), 0, printed.mean, None));
    figure(
        "scores",
        "F1 on the out-of-domain validation sets, as printed.",
        [sideways("Out of domain", "Validation F1", rows.collect())],
    )
}

fn forest(analysis: &BobaAnalysis<'_>) -> Block {
    let (plain, others): (Vec<_>, Vec<_>) = analysis.compared().partition(|(one, ..)| one.baseline == BASELINE_STAGE);
    let style = |group: Group| group as usize;
    let plain = plain.iter().map(|(Comparison { effect, .. }, row, _)| {
        (row.stage.name.clone(), style(row.group), effect.difference, effect.interval())
    });
    let others = others.iter().map(|(Comparison { effect, .. }, row, against)| {
        let group = if row.stage.name == MAIN_STAGE { against.group } else { row.group };
        (format!("{} vs {}", row.stage.name, against.stage.name), style(group), effect.difference, effect.interval())
    });
    let panels = [("Against the baseline", plain.collect()), ("BoBA and its rivals", others.collect())];
    let panels = panels
        .map(|(title, rows)| Chart { margin: Some(analysis.margin()), ..sideways(title, "Difference in F1", rows) });
    figure("effects", "Differences on the out-of-domain test sets, with 95% intervals. The band is the margin.", panels)
}

fn gate(analysis: &BobaAnalysis<'_>) -> Vec<Block> {
    let table = tables::gates(analysis);
    if table.is_empty() {
        return vec![Block::Missing("The gate's weights", "no finished row is a mixture with a gate.")];
    }
    vec![Block::Table(table)]
}

fn errors(analysis: &BobaAnalysis<'_>) -> Vec<Block> {
    let row = analysis.row(MAIN_STAGE).or(analysis.rows.last());
    let Some((row, cases)) = row.and_then(|row| Some((row, analysis.cases(row.trials[0], Split::Validation)?))) else {
        return vec![Block::Missing("The error analysis", "no row is finished.")];
    };
    let said =
        format!("The answers of the row “{}”, with its first seed, on the out-of-domain validation sets.", row.title);
    [Block::Paragraph(said)].into_iter().chain(answers::blocks(&cases)).collect()
}

fn quoted(analysis: &BobaAnalysis<'_>) -> Vec<(String, String)> {
    let design = analysis.design;
    let key = |name: &str| numbers::key(&design.cell(name)).rsplit('/').next().unwrap_or_default().to_owned();
    let mut all =
        vec![("seeds".to_owned(), design.seeds.to_string()), ("margin".into(), analysis.margin().to_string())];
    all.retain(|_| !analysis.rows.is_empty());
    for row in &analysis.rows {
        for (side, domains) in [("in", &design.in_domain), ("out", &design.out_of_domain)] {
            for (split, metric) in [Split::Validation, Split::Test]
                .into_iter()
                .flat_map(|split| [(split, Metric::F1), (split, Metric::ExactMatch)])
            {
                let score = analysis.score(row, split, domains, metric);
                all.extend(
                    score
                        .map(|score| (format!("{}/{side}/{split}/{metric}", key(&row.stage.name)), points(score.mean))),
                );
            }
        }
    }
    for (Comparison { effect, verdict, .. }, row, against) in analysis.compared() {
        let ends = effect.interval().into_iter().flat_map(|[low, high]| {
            [("low", signed(low)), ("high", signed(high)), ("verdict", verdict_name(*verdict).into())]
        });
        let named = |(name, value)| (format!("{}/vs/{}/{name}", key(&row.stage.name), key(&against.stage.name)), value);
        all.extend([("difference", signed(effect.difference))].into_iter().chain(ends).map(named));
    }
    all
}
