//! The numbers that a paper's prose would quote, each under a key for `numbers.tex`.

use super::number::{p_value, points, signed};
use super::wording::verdict_name;
use crate::analysis::Analysis;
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
    let mut numbers = vec![
        ("margin".to_owned(), protocol.margin.to_string()),
        ("comparisons".into(), analysis.comparisons.len().to_string()),
    ];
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
        let prefix = key(result.cell);
        add(&prefix, "mean", Some(points(result.score.mean)));
        add(&prefix, "sd", result.score.deviation.map(points));
        add(&prefix, "half-width", result.score.half_width.map(points));
    }
    for comparison in &analysis.comparisons {
        let baseline = key(&comparison.cell.with_arm(&comparison.baseline));
        let prefix = format!("{}/vs/{}", key(&comparison.cell), baseline.rsplit('/').next().unwrap_or_default());
        let interval = comparison.effect.interval();
        add(&prefix, "difference", Some(signed(comparison.effect.difference)));
        add(&prefix, "low", interval.map(|[low, _]| signed(low)));
        add(&prefix, "high", interval.map(|[_, high]| signed(high)));
        add(&prefix, "verdict", interval.map(|_| verdict_name(comparison.verdict).into()));
        add(&prefix, "p-holm", comparison.p_holm.map(p_value));
        add(&prefix, "p-greater", comparison.welch.map(|test| p_value(test.p_greater())));
    }
    numbers
}
