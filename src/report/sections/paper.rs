//! The analysis of Longpre et al., as written: Table 2, the arms head to head, the t-tests, and Table 6.

use super::layout::{KEYS, keys, scored_trials};
use crate::analysis::paper::{self, Choice, is_augmenting, is_mnli};
use crate::analysis::{Analysis, Comparison};
use crate::report::block::Block;
use crate::report::names::{Names, size_name};
use crate::report::number::{p_value, percent, points, signed, signed_to};
use crate::report::published::printed;
use crate::report::table::{Entry, Table};
use crate::report::units::{Units, any_minimised, test_remark};
use crate::results::Origin;
use crate::study::BASELINE;

pub fn blocks(analysis: &Analysis<'_>) -> Vec<Block> {
    let introduction = "This is the paper's own analysis. Its t-tests treat the search, the training sample and the test set as fixed, \
        so they find effects more often than they should.";
    let tables = [
        ("gains", gains(analysis)),
        ("head-to-head", head_to_head(analysis)),
        ("rejections", rejections(analysis)),
        ("t-tests", t_tests(analysis)),
        ("sufficiency", sufficiency(analysis)),
    ];
    let (names, mut blocks) = (Names::of(analysis.results), Vec::new());
    for (name, table) in tables {
        blocks.push(table);
        // The table as the paper printed it follows the one that was computed from its cells.
        blocks.extend(
            analysis
                .results
                .extras
                .printed
                .iter()
                .filter(|table| table.name == name)
                .map(|table| printed(table, &names)),
        );
    }
    if analysis.comparisons.iter().any(|comparison| comparison.welch.is_some()) {
        blocks.insert(0, Block::Paragraph(introduction.into()));
    }
    blocks
}

fn table_or(table: Table, name: &'static str, reason: &'static str) -> Block {
    if table.is_empty() { Block::Missing(name, reason) } else { Block::Table(table) }
}

fn gains(analysis: &Analysis<'_>) -> Block {
    if !analysis.has_one_unit() {
        return Block::Missing(
            "Mean gains (Table 2) and pooled effects",
            "the datasets' scores are in different units.",
        );
    }
    let names = Names::of(analysis.results);
    let (arms, datasets) = (analysis.axis(|cell| cell.augmentation.as_str()), analysis.axis(|cell| &cell.dataset));
    let mut choices: Vec<(&str, Choice<'_>)> =
        arms.iter().filter(|arm| **arm != BASELINE).map(|&arm| (names.arm(arm), Choice::Arm(arm))).collect();
    let units = Units::of_all(analysis);
    let mut caption = format!(
        "{} no augmentation, averaged over datasets (the paper's Table 2).{}",
        if units.are_points() { "Gain in test score over" } else { "Change in test score from" },
        test_remark(analysis)
    );
    if arms.iter().filter(|arm| is_augmenting(arm)).count() > 1 {
        choices.extend([("better by test", Choice::ByTest), ("better by validation", Choice::ByValidation)]);
        caption += " Taking the better arm by its test score, as the paper does, is optimistic.";
    }
    let scopes = if datasets.len() > 1 && datasets.iter().any(|name| is_mnli(name)) {
        &["all", "without MNLI"][..]
    } else {
        &["all"]
    };
    // Means of numbers printed to two decimals are exact enough for a third.
    let shown = |gain| if analysis.origin() == Origin::Published { signed_to(gain, 3) } else { units.signed(gain) };
    let mut rows = Vec::new();
    let of_scope = |scope: &str| -> Vec<_> {
        let is_in = |dataset: &str| scope == "all" || !is_mnli(dataset);
        choices.iter().map(|&(name, choice)| (name, paper::mean_gains(analysis, choice, is_in))).collect()
    };
    let scopes: Vec<_> = scopes.iter().map(|scope| (scope, of_scope(scope))).collect();
    for ((scope, choices), model) in
        scopes.iter().flat_map(|scope| analysis.axis(|cell| &cell.model).into_iter().map(move |model| (scope, model)))
    {
        for (name, gains) in choices {
            let gain = |&size| gains.get(&(model.as_str(), size)).copied();
            let gains: Vec<Entry> = analysis.sizes().iter().map(gain).map(|gain| Entry::number(gain, shown)).collect();
            if gains.iter().any(|gain| *gain != Entry::Empty) {
                rows.push(
                    [vec![Entry::text(scope), Entry::text(names.model(model)), Entry::text(name)], gains].concat(),
                );
            }
        }
    }
    let header = ["Datasets", "Model", "Arm"]
        .map(String::from)
        .into_iter()
        .chain(analysis.sizes().iter().map(|&size| size_name(size)));
    table_or(
        Table::new("gains", caption, header, rows).trimmed(2),
        "Mean gains (Table 2)",
        "they need finished cells with and without augmentation.",
    )
}

fn head_to_head(analysis: &Analysis<'_>) -> Block {
    let names = Names::of(analysis.results);
    let mut arms = analysis.axis(|cell| cell.augmentation.as_str());
    arms.retain(|arm| is_augmenting(arm));
    arms.sort_by_key(|arm| *arm != "bt");
    let (records, mut rows) = (paper::head_to_head(analysis), Vec::new());
    for model in analysis.axis(|cell| &cell.model) {
        for (first, second) in arms
            .iter()
            .enumerate()
            .flat_map(|(index, first)| arms[index + 1..].iter().map(move |second| (first, second)))
        {
            rows.extend(records.get(&[model.as_str(), first, second]).map(|record| {
                let counts = [record.settings, record.wins, record.ties].map(Entry::count);
                let figures = [
                    Entry::number(record.wins as f64 / record.settings as f64, percent),
                    Units::of_all(analysis).difference(record.mean_difference),
                ];
                [
                    &[Entry::text(names.model(model)), Entry::text(names.arm(first)), Entry::text(names.arm(second))],
                    &counts[..],
                    &figures,
                ]
                .concat()
            }));
        }
    }
    let header = ["Model", "Arm", "Against", "Settings", "Wins", "Ties", "Wins (%)", "Mean difference"];
    let table = Table::new(
        "head-to-head",
        format!(
            "How often one augmentation scores {} another, over datasets and sizes.{}",
            if any_minimised(analysis) { "better than" } else { "above" },
            test_remark(analysis)
        ),
        header,
        rows,
    );
    table_or(table.trimmed(1), "Back-translation against EDA", "it needs two augmenting arms.")
}

fn rejections(analysis: &Analysis<'_>) -> Block {
    let names = Names::of(analysis.results);
    let row = |model: &String| {
        let tests = paper::tests(analysis, model);
        let share =
            |count: usize| Entry::number((tests.tested > 0).then(|| count as f64 / tests.tested as f64), percent);
        let row = vec![
            Entry::text(names.model(model)),
            Entry::count(tests.comparisons),
            Entry::count(tests.below),
            share(tests.better),
            share(tests.tested - tests.better),
            share(tests.worse),
        ];
        (tests.comparisons > 0).then_some(row)
    };
    let (lie, title) = if any_minimised(analysis) {
        ("are worse than", "Worse than baseline")
    } else {
        ("lie below", "Below baseline")
    };
    let caption = format!(
        "Augmenting arms against no augmentation: how many means {lie} their baseline, and, where there are trials, the \
         share of one-sided t-tests at 0.05 that find augmentation better, do not, and find it worse. The paper's \
         rejection rates may mean either of the last two.{}",
        test_remark(analysis)
    );
    let header = ["Model", "Comparisons", title, "Better (%)", "Not better (%)", "Worse (%)"];
    Block::Table(
        Table::new(
            "rejections",
            caption,
            header,
            analysis.axis(|cell| &cell.model).into_iter().filter_map(row).collect(),
        )
        .trimmed(0),
    )
}

fn t_tests(analysis: &Analysis<'_>) -> Block {
    let names = Names::of(analysis.results);
    let row = |Comparison { cell, baseline, effect, welch, .. }: &Comparison| {
        let test = (*welch)?;
        let figures = [
            Units::of(analysis, &cell.dataset).difference(effect.difference),
            Entry::number(test.t, points),
            Entry::number(test.freedom, points),
        ];
        Some(
            [
                &keys(&names, cell),
                &[Entry::text(names.arm(baseline))][..],
                &figures,
                &[test.p_greater(), test.p_less()].map(|p| Entry::number(p, p_value)),
            ]
            .concat(),
        )
    };
    let header = [&KEYS[..], &["Against", "Difference", "t", "df", "p (greater)", "p (less)"]].concat();
    let caption = format!(
        "{} one-sided t-tests on the {}. A comparison with one trial, or with no variance in {}, has none.{}",
        if analysis.is_rounds() { "Paired" } else { "Welch's" },
        scored_trials(analysis),
        if analysis.is_rounds() { "its differences" } else { "either arm" },
        if analysis.is_rounds() {
            " They are too hopeful here, because the scores decided when the rounds stopped."
        } else {
            ""
        }
    );
    let table = Table::new(
        "t-tests",
        caption + &test_remark(analysis),
        header,
        analysis.comparisons.iter().filter_map(row).collect(),
    );
    table_or(table.trimmed(2), "The t-tests", "they need at least two kept trials in each arm, with scores that vary.")
}

fn sufficiency(analysis: &Analysis<'_>) -> Block {
    let names = Names::of(analysis.results);
    let (configs, at_half, mut rows) = (analysis.protocol().configs, paper::at_half_budget(analysis), Vec::new());
    for (_, cells) in crate::stats::order::grouped(&analysis.cells, |result| result.cell.with_arm("")) {
        // Every arm needs both scores. Showing only those whose best config stayed the same would understate the change.
        let Some(halves) = cells.iter().map(|result| at_half.get(result.cell).copied()).collect::<Option<Vec<f64>>>()
        else {
            continue;
        };
        let baseline = cells
            .iter()
            .zip(&halves)
            .find(|(result, _)| result.cell.augmentation == BASELINE)
            .map(|(result, half)| result.score.mean - half);
        for (result, &half) in cells.iter().zip(&halves) {
            let change = result.score.mean - half;
            let beyond = baseline.filter(|_| result.cell.augmentation != BASELINE).map(|baseline| change - baseline);
            let figures = vec![
                Entry::number(half, points),
                Entry::number(result.score.mean, points),
                Entry::number(change, signed),
                Entry::number(beyond, signed),
            ];
            rows.push([keys(&names, result.cell), figures].concat());
        }
    }
    if rows.len() < analysis.cells.len() {
        rows.clear();
    }
    let header = KEYS.map(String::from).into_iter().chain([
        format!("K = {}", configs / 2),
        format!("K = {configs}"),
        "Change".into(),
        "Change in gain".into(),
    ]);
    let table = Table::new(
        "sufficiency",
        "Test score after the first half of the search and after all of it (the paper's Table 6).",
        header,
        rows,
    );
    table_or(
        table.trimmed(2),
        "Tuning sufficiency (Table 6)",
        "it needs a study under the paper's protocol that was run, and then run again with twice the configs.",
    )
}
