//! Our verdicts: first in words, and later with their figures.

use super::layout::{KEYS, Panels, keys};
use crate::analysis::{Analysis, Comparison, Pooled};
use crate::report::block::{Block, figure};
use crate::report::chart::{Axis, Chart, Look, Point, Series};
use crate::report::names::size_name;
use crate::report::number::{fixed, p_value, percent};
use crate::report::table::{Entry, Table};
use crate::report::units::{Units, any_minimised, test_remark};
use crate::report::wording::{self, verdict_name};
use crate::results::Origin;
use crate::stats::order::grouped;
use crate::stats::verdict::Verdict;

/// Beyond this many, verdicts are left to their table.
const MOST_STATEMENTS: usize = 16;

pub fn in_words(analysis: &Analysis<'_>) -> Vec<Block> {
    let mut blocks = vec![Block::Paragraph(wording::headline(analysis))];
    blocks.extend(
        analysis.results.manifest.study.note.clone().into_iter().chain(wording::warnings(analysis)).map(Block::Warning),
    );
    match wording::statements(analysis) {
        all if all.len() > MOST_STATEMENTS => blocks.extend(wording::survivors(analysis).map(Block::Paragraph)),
        all => blocks.extend((!all.is_empty()).then_some(Block::Verdicts(all))),
    }
    if analysis.origin() != Origin::Published && !analysis.pooled.is_empty() {
        blocks.push(Block::Table(pooled(analysis)));
    }
    let notes: Vec<String> = wording::coverage(analysis).into_iter().chain(wording::small_budget(analysis)).collect();
    blocks.extend((!notes.is_empty()).then(|| Block::Paragraph(notes.join(" "))));
    blocks
}

pub fn in_detail(analysis: &Analysis<'_>) -> Vec<Block> {
    if analysis.origin() == Origin::Published {
        return vec![Block::Missing("Verdicts", "they need the trials behind each cell.")];
    }
    let panels = Panels::new(analysis);
    let groups = grouped(&analysis.comparisons, |comparison| (&comparison.cell.model, &comparison.cell.dataset));
    let caption = "Each arm's difference from a baseline, with the verdict's 95% interval. The band is the margin.";
    vec![
        figure(
            "effects",
            caption.to_owned() + &test_remark(analysis),
            groups.iter().map(|(_, comparisons)| forest(analysis, &panels, comparisons)),
        ),
        Block::Table(verdicts(analysis)),
        Block::Table(beside(analysis)),
        Block::Table(repeats(analysis)),
    ]
}

fn forest(analysis: &Analysis<'_>, panels: &Panels<'_>, comparisons: &[&Comparison]) -> Chart {
    let units = Units::of(analysis, &comparisons[0].cell.dataset);
    let title =
        if units.are_points() { "Difference (points)".into() } else { format!("Difference in {}", units.metric) };
    let label = |c: &&Comparison| format!("{}: {} vs {}", size_name(c.cell.size), c.cell.augmentation, c.baseline);
    let series = |(row, comparison): (usize, &&Comparison)| Series {
        name: String::new(),
        style: panels.style(&comparison.cell.augmentation),
        look: Look::Points,
        points: vec![Point {
            interval: comparison.effect.interval(),
            ..Point::at(comparison.effect.difference, row as f64)
        }],
    };
    let (x, y) = (units.axis(title), Axis::Categories(String::new(), comparisons.iter().map(label).collect()));
    units.marked(Chart {
        margin: Some(comparisons[0].margin),
        ..Chart::new(panels.title(&comparisons[0].cell), x, y, comparisons.iter().enumerate().map(series).collect())
    })
}

fn table<'a>(
    comparisons: impl IntoIterator<Item = &'a Comparison>,
    name: &str,
    caption: &str,
    titles: &[&str],
    entries: impl Fn(&Comparison) -> Vec<Entry>,
) -> Table {
    let row = |comparison: &Comparison| {
        [keys(&comparison.cell), vec![Entry::text(&comparison.baseline)], entries(comparison)].concat()
    };
    Table::new(name, caption, [&KEYS[..], &["Against"], titles].concat(), comparisons.into_iter().map(row).collect())
}

fn verdicts(analysis: &Analysis<'_>) -> Table {
    let mut caption = format!(
        "Differences in test score{} and their verdicts. Holm's p is adjusted for all the rows. Detectable is the \
         smallest true difference that four studies of five would find.{}",
        if any_minimised(analysis) { "," } else { ", in points," },
        test_remark(analysis)
    );
    if analysis.comparisons.iter().any(|comparison| comparison.effect.interval().is_none()) {
        caption += " A row has no interval if it has one trial, or scores that do not vary.";
    }
    table(
        &analysis.comparisons,
        "verdicts",
        &caption,
        &["Difference", "95% interval", "Verdict", "Holm's p", "Detectable"],
        |comparison| {
            let Comparison { effect, verdict, p_holm, .. } = comparison;
            let units = Units::of(analysis, &comparison.cell.dataset);
            vec![
                units.difference(effect.difference),
                units.interval(effect.interval()),
                Entry::text(verdict_name(*verdict)),
                Entry::number(*p_holm, p_value),
                Entry::number(effect.detectable(), |least| units.plain(least)),
            ]
        },
    )
    .trimmed(2)
}

fn beside(analysis: &Analysis<'_>) -> Table {
    let caption = "The same comparisons over all final seeds, kept or not. Wins is the chance that one run of the arm beats one of \
        the baseline. A run has failed if it diverged or did no better than a constant. Worth is the number of further labelled \
        examples that would give the baseline the arm's score, read between two sizes.";
    table(
        &analysis.comparisons,
        "all-seeds",
        &(caption.to_owned() + &test_remark(analysis)),
        &["Difference", "Wins (%)", "Failed (%)", "Baseline failed (%)", "Worth"],
        |comparison| {
            let ((difference, wins), (failed, baseline)) = (comparison.all_seeds.unzip(), comparison.failed.unzip());
            let shares = [wins, failed, baseline].map(|share| Entry::number(share, percent));
            [
                &[Units::of(analysis, &comparison.cell.dataset).difference(difference)],
                &shares[..],
                &[Entry::number(comparison.worth_examples, |count| fixed(count, 0))],
            ]
            .concat()
        },
    )
    .trimmed(2)
}

fn repeats(analysis: &Analysis<'_>) -> Table {
    let caption = "Each repeat taken as a study of its own: how many get each verdict, and how many the paper's one-sided \
        t-tests at 0.05 find better and worse.";
    let entries = |comparison: &Comparison| {
        let verdicts = [Verdict::Helps, Verdict::Hurts, Verdict::NoUsefulEffect, Verdict::CannotTell];
        let counts = verdicts.map(|verdict| comparison.alone_with(verdict));
        let counts = [&[comparison.alone.len()], &counts[..], &comparison.alone_significant()].concat();
        counts.into_iter().map(Entry::count).collect()
    };
    let titles = ["Repeats", "Helps", "Hurts", "No useful effect", "Cannot tell", "t: better", "t: worse"];
    let repeated = analysis.comparisons.iter().filter(|comparison| !comparison.alone.is_empty());
    table(repeated, "repeats", caption, &titles, entries).trimmed(3)
}

fn pooled(analysis: &Analysis<'_>) -> Table {
    let units = Units::of_all(analysis);
    let row = |Pooled { model, size, arm, baseline, datasets, effect, verdict }: &Pooled| {
        let names = [model.clone(), size_name(*size), arm.clone(), baseline.clone()].map(Entry::Text);
        let figures = [Entry::count(*datasets), units.difference(effect.difference), units.interval(effect.interval())];
        [&names[..], &figures, &[Entry::text(verdict_name(*verdict))]].concat()
    };
    let caption = "Effects averaged over datasets. The intervals speak of these datasets, and not of others like them.";
    let header = ["Model", "Size", "Arm", "Against", "Datasets", "Difference", "95% interval", "Verdict"];
    Table::new("pooled", caption.to_owned() + &test_remark(analysis), header, analysis.pooled.iter().map(row).collect())
        .trimmed(1)
}
