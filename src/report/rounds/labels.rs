//! What more labels would be worth, and which labels deserve a second look.

use crate::analysis::{Analysis, Comparison, LabelWorth};
use crate::report::block::{Block, figure};
use crate::report::chart::{Axis, Look, Point, Series};
use crate::report::names::Names;
use crate::report::number::{points, signed};
use crate::report::sections::layout::{KEYS, Panels, keys};
use crate::report::table::{Entry, Table};
use crate::report::units::Units;
use crate::report::wording::advice::{is_counted, with_setting};
use crate::stats::decision::Decision;
use crate::study::BASELINE;
use crate::text::prose::{count, counted, list};

/// A gain is not turned into more than so many times the labels.
const FURTHEST: f64 = 4.0;
/// The most disputed rows that are listed for a dataset, and the most characters of each.
const MOST_DISPUTED: usize = 25;
const TEXT_CHARACTERS: usize = 80;

/// Each helpful arm's gain as a number of labels.
fn in_labels(analysis: &Analysis<'_>, worth: &LabelWorth, names: &Names<'_>) -> Vec<String> {
    let helpful = analysis.comparisons.iter().filter(|one| one.decision == Decision::Use && one.baseline == BASELINE);
    let phrase = |one: &Comparison| {
        let factor = worth.factor_for(one.effect.difference).filter(|_| one.cell.with_arm(BASELINE) == worth.cell)?;
        let more = worth.examples[1] as f64 * (factor.min(FURTHEST) - 1.0);
        let rounded = format!("{more:.1e}").parse::<f64>().unwrap_or(more).round() as usize;
        let amount = if factor > FURTHEST { "over" } else { "about" };
        Some(format!(
            "{} is worth {amount} {}",
            names.arm_in_sentence(&one.cell.augmentation),
            counted(rounded, "more label")
        ))
    };
    helpful.filter_map(phrase).collect()
}

/// The paragraph of the answer. A study of many settings has only the table.
pub fn in_words(analysis: &Analysis<'_>) -> Option<String> {
    let (names, all) = (Names::of(analysis.results), analysis.label_worths());
    let sentences = |worth: &LabelWorth| {
        let interval = worth
            .interval
            .map_or(String::new(), |[low, high]| format!(" (95% interval {} to {})", signed(low), signed(high)));
        let (setting, gain) = (with_setting(analysis, &names, &worth.cell), signed(worth.gain()));
        let arms = Some(in_labels(analysis, worth, &names)).filter(|all| !all.is_empty());
        let neediest = Some(&worth.neediest).filter(|classes| !classes.is_empty() && worth.is_shown());
        [
            Some(format!("{setting}, the second half of the labels gained {gain} points{interval}.")),
            arms.map(|arms| format!("By extrapolation from that, {}.", list(&arms, "and"))),
            neediest.map(|classes| format!("More labels are most needed for {}.", list(classes, "and"))),
        ]
    };
    let disputed: usize =
        analysis.axis(|cell| &cell.dataset).into_iter().map(|name| analysis.disputed(name).len()).sum();
    let disputed = (disputed > 0).then(|| {
        format!("The models keep disputing {}, and the report lists the first to check.", counted(disputed, "label"))
    });
    let spelt_out = if is_counted(analysis) { &[] } else { &all[..] };
    let own = spelt_out.iter().flat_map(sentences).chain([disputed]).flatten();
    Some(Vec::from_iter(own).join(" ")).filter(|words| !words.is_empty())
}

pub fn blocks(analysis: &Analysis<'_>) -> Vec<Block> {
    let (panels, all) = (Panels::new(analysis), analysis.label_worths());
    let chart = |worth: &LabelWorth| {
        let ([half, whole], units) =
            (worth.examples.map(|count| count as f64), Units::of(analysis, &worth.cell.dataset));
        let further = worth
            .is_shown()
            .then(|| Point { filled: false, ..Point::at(2.0 * whole, (worth.means[1] + worth.gain()).min(100.0)) });
        let curve =
            [Point::at(half, worth.means[0]), Point::at(whole, worth.means[1])].into_iter().chain(further).collect();
        let arms = analysis
            .comparisons
            .iter()
            .filter(|one| one.baseline == BASELINE && one.cell.with_arm(BASELINE) == worth.cell);
        let arms = arms.map(|one| {
            panels.series(
                &one.cell.augmentation,
                Look::Points,
                vec![Point::at(whole, worth.means[1] + one.effect.difference)],
            )
        });
        let series: Vec<Series> = [panels.series(BASELINE, Look::Joined, curve)].into_iter().chain(arms).collect();
        let chart = panels.chart(
            &worth.cell,
            Axis::Counts("Labelled examples".into()),
            units.axis(format!("Test {}", units.metric)),
            series,
        );
        let name = format!("{} {}", chart.name, worth.cell.size);
        chart.named(name)
    };
    let row = |worth: &LabelWorth| {
        let figures = [
            Entry::number(worth.means[0], points),
            Entry::number(worth.means[1], points),
            Entry::number(worth.gain(), signed),
        ];
        [
            &keys(&panels.names, &worth.cell)[..3],
            &[Entry::count(worth.rounds)],
            &figures,
            &[Entry::interval_to(worth.interval, 2)],
        ]
        .concat()
    };
    let header = [&KEYS[..3], &["Rounds", "Half the labels", "All the labels", "Gain", "95% interval"]].concat();
    let table = Table::new(
        "labels",
        "The score without augmentation on half of each round's labels and on all of them, with the same training settings.",
        header,
        all.iter().map(row).collect(),
    );
    let caption = "The score without augmentation on half the labels and on all, over the first rounds. A hollow mark is an \
        extrapolation to twice the labels. Each arm stands above or below the line by its gain.";
    vec![
        figure("labels", caption, all.iter().map(chart)),
        Block::Table(table.trimmed(3)),
        Block::Table(disputed(analysis, &panels.names)),
    ]
}

fn disputed(analysis: &Analysis<'_>, names: &Names<'_>) -> Table {
    let mut rows = Vec::new();
    for (dataset, facts) in analysis.results.extras.datasets.iter() {
        for one in analysis.disputed(dataset).into_iter().take(MOST_DISPUTED) {
            let class = |class: usize| facts.classes.get(class).map_or(Entry::Empty, Entry::text);
            let cut = |text: &String| {
                text.char_indices().nth(TEXT_CHARACTERS).map_or(text.clone(), |(at, _)| format!("{}…", &text[..at]))
            };
            rows.push(vec![
                Entry::text(names.dataset(dataset)),
                facts.test_rows.get(one.example).map_or(Entry::Empty, |row| Entry::count(row + 1)),
                class(facts.test_gold[one.example] as usize),
                class(one.predicted),
                Entry::count(one.votes),
                facts.test_texts.get(one.example).map_or(Entry::Empty, |text| Entry::Text(cut(text))),
            ]);
        }
    }
    let caption = format!(
        "Labels that are worth a second look: every model that held the example out gave it one other class. The models may well be \
         the ones that are wrong. Examples count from 1, without any skipped rows, and at most {} of a dataset are listed.",
        count(MOST_DISPUTED)
    );
    Table::new("disputed", caption, ["Dataset", "Example", "Label", "Predicted", "Models", "Text"], rows).trimmed(1)
}
