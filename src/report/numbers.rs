//! The numbers that a paper's prose would quote, each under a key for `numbers.tex`.

use super::number::p_value;
use super::units::Units;
use super::wording::verdicts::verdict_name;
use crate::analysis::Analysis;
use crate::stats::objective::Direction;
use crate::study::Cell;

/// A cell's name with only what a LaTeX control sequence can hold.
pub fn key(cell: &Cell) -> String {
    cell.to_string()
        .bytes()
        .map(|byte| {
            if byte == b'%' {
                "+".into()
            } else if byte.is_ascii() {
                (byte as char).to_string()
            } else {
                format!("+{byte:02X}")
            }
        })
        .collect()
}

pub fn all(analysis: &Analysis<'_>) -> Vec<(String, String)> {
    let protocol = analysis.protocol();
    let mut numbers = Vec::from_iter(analysis.shared_margin().map(|margin| ("margin".to_owned(), margin.to_string())));
    numbers.push(("comparisons".into(), analysis.comparisons.len().to_string()));
    if analysis.results.manifest.study.setup.is_some() {
        let budget = [
            ("configs", protocol.configs),
            ("search-seeds", protocol.search_seeds),
            ("final-seeds", protocol.final_seeds),
            ("keep", protocol.keep),
            ("repeats", protocol.repeats),
        ];
        numbers.extend(budget.map(|(name, value)| (name.to_owned(), value.to_string())));
    }
    numbers.extend(
        (!analysis.results.trials.is_empty()).then(|| ("trials".into(), analysis.results.trials.len().to_string())),
    );
    let mut add = |prefix: &str, name: &str, value: Option<String>| {
        numbers.extend(value.map(|value| (format!("{prefix}/{name}"), value)))
    };
    for result in &analysis.cells {
        let (prefix, units) = (key(result.cell), Units::of(analysis, &result.cell.dataset));
        let minimised = analysis.direction(&result.cell.dataset) == Direction::Min;
        add(&prefix, "mean", Some(units.plain(result.score.mean)));
        add(&prefix, "sd", result.score.deviation.map(|sd| units.plain(sd)));
        add(&prefix, "half-width", result.score.half_width.map(|half| units.plain(half)));
        add(&prefix, "direction", minimised.then(|| "lower is better".into()));
    }
    for comparison in &analysis.comparisons {
        let baseline = key(&comparison.cell.with_arm(&comparison.baseline));
        let prefix = format!("{}/vs/{}", key(&comparison.cell), baseline.rsplit('/').next().unwrap_or_default());
        let (interval, units) = (comparison.effect.interval(), Units::of(analysis, &comparison.cell.dataset));
        add(&prefix, "difference", Some(units.signed(comparison.effect.difference)));
        add(&prefix, "low", interval.map(|[low, _]| units.signed(low)));
        add(&prefix, "high", interval.map(|[_, high]| units.signed(high)));
        add(&prefix, "verdict", interval.map(|_| verdict_name(comparison.verdict).into()));
        add(&prefix, "p-holm", comparison.p_holm.map(p_value));
        add(&prefix, "p-greater", comparison.welch.map(|test| p_value(test.p_greater())));
        let minimised = comparison.direction == Direction::Min;
        add(&prefix, "p-less", comparison.welch.filter(|_| minimised).map(|test| p_value(test.p_less())));
        add(&prefix, "margin", analysis.shared_margin().is_none().then(|| comparison.margin.to_string()));
    }
    numbers
}
