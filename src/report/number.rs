//! Numbers as a reader should see them.

/// `value` to so many decimals. A small negative value gives `0.00`, never `-0.00`.
pub fn fixed(value: f64, decimals: usize) -> String {
    let text = format!("{value:.decimals$}");
    if is_zero(&text) { text.replace('-', "") } else { text }
}

fn is_zero(text: &str) -> bool {
    text.chars().all(|c| "-0.".contains(c))
}

pub fn points(value: f64) -> String {
    fixed(value, 2)
}

/// `value` with its sign, unless it rounds to zero.
pub fn signed_to(value: f64, decimals: usize) -> String {
    let text = fixed(value, decimals);
    if value > 0.0 && !is_zero(&text) { format!("+{text}") } else { text }
}

pub fn signed(value: f64) -> String {
    signed_to(value, 2)
}

/// The fewest decimals, from `usual` on, at which no value reads as a limit that it differs from.
pub fn decimals_apart(values: &[f64], limits: &[f64], usual: usize) -> usize {
    let most = usual + 4;
    let reads_as = |value: f64, limit: f64, decimals| {
        fixed(value, decimals) == fixed(limit, decimals) && fixed(value, most) != fixed(limit, most)
    };
    let misleads = |decimals| values.iter().any(|&value| limits.iter().any(|&limit| reads_as(value, limit, decimals)));
    (usual..most).find(|&decimals| !misleads(decimals)).unwrap_or(most)
}

/// A share as a percentage, without the sign. It gets decimals if it would otherwise round to 0 or 100.
pub fn percent(share: f64) -> String {
    let from_an_end = 100.0 * share.min(1.0 - share).max(0.0);
    let shows = |decimals: &usize| !is_zero(&fixed(from_an_end, *decimals));
    fixed(100.0 * share, (0..4).find(shows).unwrap_or(0))
}

pub fn p_value(p: f64) -> String {
    if p < 0.0005 { format!("{p:.0e}") } else { fixed(p, 3) }
}

/// A setting's value, to three digits.
pub fn setting(value: f64) -> String {
    match value.abs() {
        size if size > 0.0 && size < 0.01 => format!("{value:.1e}"),
        _ => fixed(value, 3).trim_end_matches('0').trim_end_matches('.').to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn zero_has_no_sign() {
        assert_eq!([points(-0.001), signed(-0.001), signed(0.004), signed(-0.0)], ["0.00"; 4]);
        assert_eq!([signed(0.006), signed(-0.006), percent(-0.0001)], ["+0.01", "-0.01", "0"]);
    }

    #[test]
    fn a_value_beside_a_limit_gets_the_decimals_that_tell_them_apart() {
        let decimals = |ends: [f64; 2]| decimals_apart(&ends, &[0.0, 1.0], 2);
        assert_eq!([[-1.4, 0.9971], [0.0002, 1.4], [-0.004, 1.004]].map(decimals), [3, 4, 3]);
        assert_eq!([[-1.4, 0.99], [0.0, 0.0], [-1e-14, 1e-14]].map(decimals), [2; 3]);
    }

    #[test]
    fn only_none_is_0_percent_and_only_all_100() {
        let shown = [0.0, 0.0002, 0.004, 0.006, 0.5, 0.997, 1.0].map(percent);
        assert_eq!(shown, ["0", "0.02", "0.4", "1", "50", "99.7", "100"]);
    }

    #[test]
    fn settings_read_well() {
        assert_eq!([setting(0.0), setting(20.0), setting(0.1234), setting(3e-5)], ["0", "20", "0.123", "3.0e-5"]);
    }
}
