//! The table that a paper leads with: arms as rows, datasets as columns, and a block for each model and size.

use super::layout::{REFERENCE, explain_references, spread};
use crate::analysis::{Analysis, CellResult, Pooled};
use crate::report::effects::{self, EFFECT};
use crate::report::names::{Names, size_name};
use crate::report::table::{Emphasis, Entry, Table};
use crate::report::units::{Units, test_metrics, test_remark};
use crate::results::Origin;
use crate::stats::mean;
use crate::stats::order::{distinct, grouped};
use crate::study::{BASELINE, Cell};

/// One entry of the table.
pub struct Score {
    pub entry: Entry,
    /// The mean as it is printed, with the sign that makes higher better. Two means that look the same are a tie.
    pub rank: Option<f64>,
    pub mark: &'static str,
}

impl Score {
    const MISSING: Self = Self { entry: Entry::Empty, rank: None, mark: "" };

    fn rank(analysis: &Analysis<'_>, dataset: &str, units: Units<'_>, mean: f64) -> Option<f64> {
        units.plain(mean).parse::<f64>().ok().map(|printed| analysis.direction(dataset).sign() * printed)
    }

    fn of_cell(analysis: &Analysis<'_>, cell: &Cell) -> Self {
        let Some(result) = analysis.cell(cell) else { return Self::MISSING };
        let mark = effects::mark(analysis.against_baseline(cell));
        let units = Units::of(analysis, &cell.dataset);
        Self {
            entry: units.score(result.score),
            rank: Self::rank(analysis, &cell.dataset, units, result.score.mean),
            mark,
        }
    }

    /// The baseline's mean in the rounds of `cells`. It competes with no other entry.
    fn of_references(analysis: &Analysis<'_>, cells: &[Cell]) -> Self {
        let entry = match cells.iter().map(|cell| analysis.reference(cell)).collect::<Option<Vec<_>>>().as_deref() {
            None => Entry::Empty,
            Some([only]) => Units::of(analysis, &cells[0].dataset).score(*only),
            Some(all) => {
                Entry::Number(Units::of_all(analysis).plain(mean(&Vec::from_iter(all.iter().map(|one| one.mean)))))
            }
        };
        Self { entry, ..Self::MISSING }
    }

    /// The mean of one arm's `cells`. It is missing if any of them is, so that a block's averages can be compared.
    fn average(analysis: &Analysis<'_>, cells: &[Cell]) -> Self {
        let means: Option<Vec<f64>> = cells.iter().map(|cell| Some(analysis.cell(cell)?.score.mean)).collect();
        let Some(average) = means.map(|means| mean(&means)) else { return Self::MISSING };
        let (first, units) = (&cells[0], Units::of_all(analysis));
        let is_effect = |Pooled { model, size, arm, baseline, datasets, verdict, .. }: &Pooled| {
            (model, *size, arm, baseline.as_str(), *datasets)
                == (&first.model, first.size, &first.augmentation, BASELINE, cells.len())
                && verdict.claims_an_effect()
        };
        Self {
            entry: Entry::Number(units.plain(average)),
            rank: Self::rank(analysis, &first.dataset, units, average),
            mark: if analysis.pooled.iter().any(is_effect) { EFFECT } else { "" },
        }
    }
}

/// How each entry of a `row` of `block` stands out, after so many columns of `keys`. The best of each column is bold, if
/// there is another score for it to beat.
pub fn emphasis(keys: usize, block: &[Vec<Score>], row: &[Score]) -> Vec<Emphasis> {
    let of_score = |(column, score): (usize, &Score)| {
        let ranks: Vec<f64> = block.iter().filter_map(|row| row[column].rank).collect();
        let is_best = score.rank.is_some_and(|own| ranks.len() > 1 && ranks.iter().all(|&other| other <= own));
        Emphasis { bold: is_best, mark: score.mark }
    };
    std::iter::repeat_n(Emphasis::default(), keys).chain(row.iter().enumerate().map(of_score)).collect()
}

pub fn table(analysis: &Analysis<'_>) -> Table {
    let (names, datasets) = (Names::of(analysis.results), analysis.axis(|cell| &cell.dataset));
    let has_average = datasets.len() > 1 && analysis.has_one_unit();
    let (mut rows, mut emphases, mut are_blocks_alike) = (Vec::new(), Vec::new(), true);
    for (_, mut of_model) in grouped(&analysis.results.manifest.study.cells, |cell| &cell.model) {
        of_model.sort_by_key(|cell| cell.size);
        for planned in of_model.chunk_by(|a, b| a.size == b.size) {
            let mut arms = analysis.axis(|cell| cell.augmentation.as_str());
            arms.retain(|arm| planned.iter().any(|cell| cell.augmentation == *arm));
            arms.sort_by_key(|arm| *arm != BASELINE);
            let own_datasets = distinct(planned.iter().map(|cell| &cell.dataset));
            are_blocks_alike &= own_datasets.len() == datasets.len();
            let (mut labels, mut block) = (Vec::new(), Vec::<Vec<Score>>::new());
            for arm in arms {
                let cell = |dataset: &&String| Cell { dataset: (*dataset).clone(), ..planned[0].with_arm(arm) };
                let own: Vec<Cell> = own_datasets.iter().map(cell).collect();
                let each = datasets.iter().map(|dataset| Score::of_cell(analysis, &cell(dataset)));
                block.push(each.chain(has_average.then(|| Score::average(analysis, &own))).collect());
                labels.push(names.arm(arm));
                if own.iter().any(|cell| analysis.needs_reference(cell)) {
                    let each = datasets.iter().map(|dataset| Score::of_references(analysis, &[cell(dataset)]));
                    block.push(each.chain(has_average.then(|| Score::of_references(analysis, &own))).collect());
                    labels.push(REFERENCE);
                }
            }
            for (label, row) in labels.into_iter().zip(&block) {
                let keys = [names.model(&planned[0].model), &size_name(planned[0].size), label].map(Entry::text);
                rows.push(keys.into_iter().chain(row.iter().map(|score| score.entry.clone())).collect());
                emphases.push(emphasis(3, &block, row));
            }
        }
    }
    let titles = datasets.iter().map(|dataset| names.dataset(dataset)).chain(has_average.then_some("Average"));
    let average = match (has_average, are_blocks_alike) {
        (false, _) => "",
        (true, true) => " The average is over the datasets.",
        (true, false) => " The average is over the datasets that a block has, which differ between blocks.",
    };
    let marks = marks(analysis, emphases.iter().flatten().any(|emphasis| !emphasis.mark.is_empty()), has_average);
    let caption = format!(
        "Test {} with N training examples: {}.{}{}{average} The best mean of each column in a block is bold.{marks}",
        test_metrics(analysis),
        spread(analysis, &analysis.cells.iter().collect::<Vec<&CellResult<'_>>>()),
        explain_references(analysis, analysis.results.manifest.study.cells.iter()),
        test_remark(analysis),
    );
    Table::new("main", caption, ["Model", "Size", "Arm"].into_iter().chain(titles), rows)
        .in_blocks(2, |keys| format!("{}, N = {}", keys[0], keys[1]))
        .with_emphasis(emphases)
}

/// The sentences of the caption that explain the marks, or their absence.
fn marks(analysis: &Analysis<'_>, any_marked: bool, has_average: bool) -> String {
    let against_baseline = || analysis.comparisons.iter().filter(|one| one.baseline == BASELINE);
    let baseline = Names::of(analysis.results).arm_in_sentence(BASELINE);
    if analysis.origin() == Origin::Published {
        " No difference is tested, because that needs the trials.".into()
    } else if any_marked {
        let averages = if has_average { " That correction is not applied to averages." } else { "" };
        let rounds = " A difference is tested on the paired rounds that its comparison took, wherever they stopped.";
        let rounds = if analysis.is_rounds() { rounds } else { "" };
        effects::explain_marks(&baseline, analysis.comparisons.len()) + averages + rounds
    } else if against_baseline().any(|one| one.effect.interval().is_some()) {
        format!(" No arm is shown to be better or worse than {baseline} at the 5% level.")
    } else {
        " No difference could be tested.".into()
    }
}
