//! The tables of a study of BoBA.

use super::words::title;
use crate::analysis::Comparison;
use crate::analysis::boba::{BobaAnalysis, Row};
use crate::report::block::Block;
use crate::report::effects;
use crate::report::names::Names;
use crate::report::number::{fixed, points, setting, signed};
use crate::report::table::{Entry, Table};
use crate::report::units::Units;
use crate::study::Metric::{self, ExactMatch, F1};
use crate::study::Split;
use crate::study::boba::{BASELINE_STAGE, Form, Group, MAIN_STAGE, Stage};

/// A column of scores: its title, and the questions and the metric behind it.
struct Scores<'a>(String, &'a [String], Split, Metric);

impl<'a> Scores<'a> {
    fn new(analysis: &BobaAnalysis<'_>, name: &str, domains: &'a [String], split: Split, metric: Metric) -> Self {
        let mark = if split == Split::Validation && analysis.chose(domains) { "*" } else { "" };
        Self(format!("{name} {}{mark}", if metric == F1 { "F1" } else { "EM" }), domains, split, metric)
    }
}

/// With `costs`, each row also has its parameters, its steps, and an interval on its out-of-domain test F1.
fn table(
    analysis: &BobaAnalysis<'_>,
    (name, caption): (&str, &str),
    rows: &[&Row<'_>],
    columns: &[Scores<'_>],
    costs: bool,
) -> Table {
    let names = Names::of(analysis.results);
    let row = |row: &&Row<'_>| {
        let score = |Scores(_, domains, split, metric): &Scores<'_>| match analysis.score(row, *split, domains, *metric)
        {
            Some(score)
                if costs && *split == Split::Test && *metric == F1 && *domains == analysis.design.out_of_domain =>
            {
                Entry::score(score)
            }
            score => Entry::number(score.map(|score| score.mean), points),
        };
        let millions = row.trials[0].config.get("parameters").map(|count| count / 1e6);
        let cost = [
            Entry::number(millions, |millions| fixed(millions, 1)),
            Entry::number(analysis.steps(row), |steps| fixed(steps, 0)),
        ];
        [Entry::Text(title(&names, row))]
            .into_iter()
            .chain(columns.iter().map(score))
            .chain(cost.into_iter().filter(|_| costs))
            .collect()
    };
    let mut caption = format!("{caption} ");
    caption += &match analysis.design.seeds {
        1 => "One seed.".into(),
        seeds if costs => format!("Means of {seeds} seeds; ± is a 95% interval over the seeds alone."),
        seeds => format!("Means of {seeds} seeds."),
    };
    caption.extend(costs.then_some(" Steps count all the stages behind a row."));
    caption.extend(
        columns
            .iter()
            .any(|column| column.0.ends_with('*'))
            .then_some(" * These questions were used to choose the epochs."),
    );
    let header =
        columns.iter().map(|column| column.0.as_str()).chain(["Parameters (M)", "Steps"].into_iter().filter(|_| costs));
    Table::new(name, caption, ["Model"].into_iter().chain(header), rows.iter().map(row).collect())
}

fn both<'a>(analysis: &BobaAnalysis<'_>, name: &str, domains: &'a [String], split: Split) -> [Scores<'a>; 2] {
    [F1, ExactMatch].map(|metric| Scores::new(analysis, name, domains, split, metric))
}

fn outside<'a>(analysis: &BobaAnalysis<'a>) -> Vec<Scores<'a>> {
    let domains = &analysis.design.out_of_domain;
    [both(analysis, "Out-Val", domains, Split::Validation), both(analysis, "Out-Test", domains, Split::Test)]
        .into_iter()
        .flatten()
        .collect()
}

/// Every row, in a few columns.
pub fn overview(analysis: &BobaAnalysis<'_>) -> Table {
    let (inside, outside) = (&analysis.design.in_domain, &analysis.design.out_of_domain);
    let columns =
        [("In-Test", inside, Split::Test), ("Out-Val", outside, Split::Validation), ("Out-Test", outside, Split::Test)];
    let columns = columns.map(|(name, domains, split)| Scores::new(analysis, name, domains, split, F1));
    table(analysis, ("overview", "F1 in and out of domain."), &analysis.rows.iter().collect::<Vec<_>>(), &columns, true)
}

pub fn scores(analysis: &BobaAnalysis<'_>) -> Vec<Table> {
    let (design, names) = (analysis.design, Names::of(analysis.results));
    // A group's rows, after the one that they are measured against.
    let rows = |group: Group, first: &str| -> Vec<&Row<'_>> {
        let own: Vec<&Row<'_>> = analysis.rows.iter().filter(|row| row.group == group).collect();
        analysis.row(first).filter(|_| !own.is_empty()).into_iter().chain(own).collect()
    };
    let inside: Vec<Scores<'_>> =
        both(analysis, "In-Val", &design.in_domain, Split::Validation).into_iter().chain(outside(analysis)).collect();
    let (outside, all) = (outside(analysis), analysis.rows.iter().collect::<Vec<_>>());
    let by_domain = |name: &str, domains: &'_ [String], split| {
        let each =
            domains.iter().map(|domain| both(analysis, names.dataset(domain), std::slice::from_ref(domain), split));
        let columns: Vec<Scores<'_>> =
            [both(analysis, "Pooled", domains, split)].into_iter().chain(each).flatten().collect();
        table(
            analysis,
            (&format!("{name} {split}"), &format!("Scores on each {name} {split} set.")),
            &all,
            &columns,
            false,
        )
    };
    vec![
        table(
            analysis,
            ("mixture", "BoBA and its stages, as in the poster's Table 3."),
            &rows(Group::Table3, BASELINE_STAGE),
            &outside,
            true,
        ),
        table(
            analysis,
            ("controls", "Controls, which the poster lacks."),
            &rows(Group::Controls, MAIN_STAGE),
            &outside,
            true,
        ),
        table(analysis, ("proposals", "The poster's proposals."), &rows(Group::Proposals, MAIN_STAGE), &outside, true),
        table(
            analysis,
            ("baselines", "Models trained in domain only, as in the poster's Table 1."),
            &rows(Group::Table1, ""),
            &inside,
            true,
        ),
        by_domain("out-of-domain", &design.out_of_domain, Split::Test),
        by_domain("in-domain", &design.in_domain, Split::Test),
        by_domain("in-domain", &design.in_domain, Split::Validation),
    ]
}

pub fn verdicts(analysis: &BobaAnalysis<'_>) -> Table {
    let names = Names::of(analysis.results);
    let row = |(comparison, row, against): (&Comparison, &Row<'_>, &Row<'_>)| {
        let titles = [row, against].map(|row| Entry::Text(title(&names, row)));
        let on_validation = Entry::number(comparison.on_validation, signed);
        [titles.into(), effects::entries(comparison, Units::POINTS), vec![on_validation]].concat()
    };
    let caption =
        format!("Differences in F1 on the out-of-domain test sets, and their verdicts. {}", effects::EXPLANATION);
    let header = [&["Model", "Against"][..], &effects::COLUMNS, &["On validation"]].concat();
    Table::new("verdicts", caption, header, analysis.compared().map(row).collect())
}

/// The gate's weights in BoBA, or else in the last row that has a trained gate.
pub fn gates(analysis: &BobaAnalysis<'_>) -> Table {
    let (design, names) = (analysis.design, Names::of(analysis.results));
    let is_gated =
        |row: &&Row<'_>| row.stage.form != Form::Average && analysis.gate(row, &design.out_of_domain[0], 0).is_some();
    let Some(row) = analysis.row(MAIN_STAGE).into_iter().chain(analysis.rows.iter().rev()).find(is_gated) else {
        return Table::new("gate", "", [""], Vec::new());
    };
    let count = (0..).take_while(|&expert| analysis.gate(row, &design.out_of_domain[0], expert).is_some()).count();
    let expert = |nth: usize| analysis.experts(row).get(nth).map(|domain| names.dataset(domain).to_owned());
    let experts = (0..count).map(|nth| expert(nth).unwrap_or_else(|| format!("expert {nth}")));
    let weights = |domain: &String| {
        let weights = (0..count).map(|expert| {
            Entry::number(analysis.gate(row, domain, expert).map(|weight| weight.mean), |weight| fixed(weight, 1))
        });
        [Entry::text(names.dataset(domain))].into_iter().chain(weights).collect()
    };
    let caption = format!(
        "The weight in percent that the gate of “{}” gives each expert: means over the test questions and the seeds.",
        row.title
    );
    Table::new(
        "gate",
        caption,
        ["Domain".into()].into_iter().chain(experts),
        design.out_of_domain.iter().chain(&design.in_domain).map(weights).collect(),
    )
}

/// The poster's Figure 2, and how much each stage's rates change.
pub fn edits(analysis: &BobaAnalysis<'_>) -> Vec<Block> {
    let names = Names::of(analysis.results);
    let (mut rows, mut excerpts) = (Vec::new(), Vec::new());
    for stage in &analysis.design.stages {
        let own = stage
            .datasets
            .iter()
            .filter_map(|domain| Some((domain, analysis.results.extras.edits.get(domain)?.get(&stage.name)?)));
        let mut shown = Vec::new();
        for (domain, edits) in own {
            let figures = [
                Entry::number(edits.mean_distance, |distance| fixed(distance, 1)),
                Entry::number(100.0 * edits.new_words, |share| fixed(share, 1)),
            ];
            rows.push([[Entry::text(&stage.name), Entry::text(names.dataset(domain))], figures].concat());
            shown.extend(edits.examples.first().cloned());
        }
        shown.sort_by_key(|excerpt| excerpt.changes.len());
        let title = format!(
            "{}: beta {}, gamma {}",
            stage.name,
            setting(stage.setting("beta")),
            setting(stage.setting("gamma"))
        );
        excerpts.extend(shown.into_iter().next().map(|excerpt| Block::Excerpts { title, rows: vec![excerpt] }));
    }
    if excerpts.is_empty() {
        excerpts.push(Block::Missing(
            "Augmented samples",
            "the results hold no text of an augmented context of up to 120 words.",
        ));
    }
    let caption = "Some of each stage's augmented contexts: their edit distance in words, and the share of their words that their sources lack.";
    [Block::Table(Table::new("edits", caption, ["Stage", "Domain", "Edit distance", "New words (%)"], rows))]
        .into_iter()
        .chain(excerpts)
        .collect()
}

/// The poster's Table 2, for every stage.
pub fn settings(analysis: &BobaAnalysis<'_>) -> Table {
    let columns = [
        ("Batch", "batch_size"),
        ("Learning rate", "learning_rate"),
        ("Epochs", "epochs"),
        ("Sample", "sample"),
        ("Gamma", "gamma"),
        ("Beta", "beta"),
        ("Insertion", "insertion"),
        ("Deletion", "deletion"),
        ("Translated", "back_translation"),
    ];
    let names = Names::of(analysis.results);
    let row = |stage: &Stage| {
        let start = stage.start.clone().unwrap_or_else(|| match &stage.parents[..] {
            [] => names.model(&analysis.design.model).into(),
            [parent] => parent.clone(),
            [first, rest @ ..] => format!("{first} and {} more", rest.len()),
        });
        let settings = columns.map(|(_, name)| Entry::number(stage.config.get(name), setting));
        [Entry::text(&stage.name), Entry::Text(start)].into_iter().chain(settings).collect()
    };
    let caption =
        "Each stage's settings, as in the poster's Table 2. A sample is the most questions taken from a domain.";
    let header = ["Stage", "From"].into_iter().chain(columns.map(|(title, _)| title));
    Table::new("settings", caption, header, analysis.design.stages.iter().map(row).collect()).trimmed(0)
}

pub fn datasets(analysis: &BobaAnalysis<'_>) -> Table {
    let names = Names::of(analysis.results);
    let row = |dataset: &crate::study::DatasetSetup| {
        let side = if analysis.design.in_domain.contains(&dataset.name) { "in" } else { "out" };
        let words = analysis.results.extras.datasets.get(&dataset.name).map(|facts| facts.mean_words);
        let counts = [dataset.train, dataset.validation, dataset.test].map(Entry::count);
        [
            [
                Entry::text(names.dataset(&dataset.name)),
                Entry::text(side),
                Entry::number(words, |words| fixed(words, 0)),
            ],
            counts,
        ]
        .concat()
    };
    let rows = analysis.results.manifest.study.setup.iter().flat_map(|setup| &setup.datasets).map(row).collect();
    let caption = "The datasets: mean words in a context, and questions in each split.";
    Table::new("datasets", caption, ["Dataset", "Domain", "Words", "Training", "Validation", "Test"], rows)
}
