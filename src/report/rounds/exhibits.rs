//! The tables and the figure of a study of rounds.

use super::words::compared;
use crate::analysis::{Advice, Analysis, Comparison, Rounds, classes};
use crate::report::block::{Block, figure};
use crate::report::chart::{Axis, Chart, Look, Point, Series};
use crate::report::effects;
use crate::report::names::{Names, size_name};
use crate::report::number::fixed;
use crate::report::sections::layout::{KEYS, Panels, keys};
use crate::report::table::{Entry, Table};
use crate::report::units::{Units, test_remark};
use crate::report::wording::advice::is_counted;
use crate::stats::order::grouped;
use crate::stats::sequence::Goal;
use crate::stats::sequence::{MIN_ROUNDS, Standing};
use crate::study::{BASELINE, Metric};

/// The terminal shows the scores by class only if they fit in this many rows.
const MOST_CLASS_ROWS: usize = 24;
/// A line of the figure has at most about this many points.
const MOST_POINTS: usize = 100;

/// Nothing, unless the study has rounds.
pub fn blocks(analysis: &Analysis<'_>) -> Vec<Block> {
    if !analysis.is_rounds() {
        return Vec::new();
    }
    let panels = Panels::new(analysis);
    let settings = grouped(compared(analysis), |(one, _)| one.cell.with_arm(BASELINE));
    let stop = match analysis.protocol().goal() {
        Goal::Decision => "An arm stops once its interval clears zero, or shows a gain below the margin, which is",
        _ => "Until the last round it holds wherever the rounds stop, and so is wider. The margin is",
    };
    let caption = format!(
        "The two ends of each arm's 95% interval, as rounds are added. {stop} the edge of the grey band.{}",
        test_remark(analysis)
    );
    let charts = settings.iter().map(|(_, comparisons)| narrowing(analysis, &panels, comparisons));
    let tables = [decisions(analysis), advice(analysis), by_class(analysis)].map(Block::Table);
    [figure("rounds", caption, charts)].into_iter().chain(tables).collect()
}

fn narrowing(analysis: &Analysis<'_>, panels: &Panels<'_>, comparisons: &[(&Comparison, &Rounds)]) -> Chart {
    let (Comparison { cell, margin, direction, .. }, mut series) = (comparisons[0].0, Vec::new());
    for (Comparison { cell, baseline, .. }, Rounds { standings, last, .. }) in comparisons {
        let shown = || standings.iter().rev().step_by(last.rounds.div_ceil(MOST_POINTS)).rev();
        // An arm that is decided at once has one interval, which no line could show.
        let look = if last.rounds == MIN_ROUNDS { Look::Points } else { Look::Line };
        let [low, high] = [0, 1].map(|end| {
            let point = |one: &Standing| Some(Point::at(one.rounds as f64, direction.sign() * one.interval()?[end]));
            panels.series(&cell.augmentation, look, shown().filter_map(point).collect())
        });
        let against = if baseline == BASELINE { String::new() } else { format!(" vs {}", panels.names.arm(baseline)) };
        series
            .extend([Series { name: format!("{}{against}", low.name), ..low }, Series { name: String::new(), ..high }]);
    }
    let units = Units::of(analysis, &cell.dataset);
    let y = if units.are_points() { "Gain (points)".into() } else { format!("Difference in {}", units.metric) };
    let chart = panels.chart(cell, Axis::Counts("Rounds".into()), units.axis(y), series);
    let (name, title) =
        (format!("{} {}", chart.name, cell.size), format!("{}, N = {}", chart.title, size_name(cell.size)));
    units.marked(Chart { name, title, margin: Some(*margin), ..chart })
}

fn decisions(analysis: &Analysis<'_>) -> Table {
    let names = Names::of(analysis.results);
    let row = |(comparison, rounds): (&Comparison, &Rounds)| {
        let units = Units::of(analysis, &comparison.cell.dataset);
        let entries = vec![
            Entry::text(names.arm(&comparison.baseline)),
            Entry::Number(units.plain(rounds.scores[0].mean)),
            Entry::Number(units.plain(rounds.scores[1].mean)),
            units.difference(comparison.effect.difference),
            units.interval_of(comparison),
            Entry::count(rounds.last.rounds),
            effects::decision(comparison),
            comparison.rounds_to_settle().map_or(Entry::Empty, Entry::count),
        ];
        [keys(&names, &comparison.cell), entries].concat()
    };
    let mut caption =
        "Each decision, the rounds that it took, and the mean scores of its two sides in those rounds.".to_owned();
    if compared(analysis).any(|(one, _)| one.rounds_to_settle().is_some()) {
        caption += " The last column is about how many more rounds would settle an undecided arm.";
    }
    let header = [
        &KEYS[..],
        &["Against", "Arm's score", "Other's score", "Difference", "95% interval", "Rounds", "Decision", "More rounds"],
    ]
    .concat();
    let caption = caption + &test_remark(analysis);
    Table::new("decisions", caption, header, compared(analysis).map(row).collect()).trimmed(3)
}

/// A study of one setting has its advice only in words.
fn advice(analysis: &Analysis<'_>) -> Table {
    let (names, all) = (Names::of(analysis.results), analysis.advice());
    let row = |advice: &Advice<'_>| {
        let units = Units::of(analysis, &advice.cell.dataset);
        let last = vec![Entry::text(advice.decision().name()), Entry::number(advice.cost, |cost| units.plain(cost))];
        [keys(&names, &advice.cell), last].concat()
    };
    let rows = all.iter().filter(|advice| all.len() > 1 && advice.constant.is_none()).map(row).collect();
    let caption = "The arm to go with in each setting, the decision on augmenting there, and the most by which another arm \
        could be better, within the intervals.";
    Table::new("advice", caption, [&KEYS[..3], &["Go with", "Decision", "Most that it costs"]].concat(), rows)
        .trimmed(3)
}

fn class_rows(analysis: &Analysis<'_>, names: &Names<'_>, arms: &[&String]) -> Vec<Vec<Entry>> {
    let mut rows = Vec::new();
    for (setting, _) in grouped(&analysis.cells, |result| result.cell.with_arm(BASELINE)) {
        let of_arm = |arm: &&String| analysis.cell(&setting.with_arm(arm)).map(|one| classes::scores(analysis, one));
        let scores: Vec<_> = arms.iter().map(|arm| of_arm(arm).unwrap_or_default()).collect();
        for (place, class) in scores.iter().find(|own| !own.is_empty()).into_iter().flatten().enumerate() {
            let f1 = scores.iter().map(|own| Entry::number(own.get(place).map(|class| class.f1), |f1| fixed(f1, 1)));
            let start = keys(names, &setting).into_iter().take(3);
            rows.push(start.chain([Entry::text(&class.class), Entry::count(class.examples)]).chain(f1).collect());
        }
    }
    rows
}

fn by_class(analysis: &Analysis<'_>) -> Table {
    let (names, arms) = (Names::of(analysis.results), analysis.axis(|cell| &cell.augmentation));
    let header = KEYS[..3].iter().copied().chain(["Class", "Examples"]).chain(arms.iter().map(|arm| names.arm(arm)));
    let caption = "The F1 of each class, over the test predictions of the rounds that every arm ran.";
    Table::new("classes", caption, header, class_rows(analysis, &names, &arms)).trimmed(3)
}

/// The tables that the terminal shows beside the cells. The advice is one, if there is too much of it for sentences.
pub fn in_brief(analysis: &Analysis<'_>) -> Vec<Table> {
    if !analysis.is_rounds() {
        return Vec::new();
    }
    let advice = is_counted(analysis).then(|| advice(analysis));
    classes_in_brief(analysis).into_iter().chain(advice).filter(|table| !table.is_empty()).collect()
}

/// The scores by class, if they are few, and the metric is not plain accuracy.
fn classes_in_brief(analysis: &Analysis<'_>) -> Option<Table> {
    let classes =
        |dataset: &String| analysis.results.extras.datasets.get(dataset).map_or(0, |facts| facts.classes.len());
    let baselines = || analysis.cells.iter().filter(|result| result.cell.augmentation == BASELINE);
    let matter = baselines().any(|one| one.metric() != Some(Metric::Accuracy));
    let rows: usize = baselines().map(|result| classes(&result.cell.dataset)).sum();
    (matter && rows <= MOST_CLASS_ROWS).then(|| by_class(analysis))
}
