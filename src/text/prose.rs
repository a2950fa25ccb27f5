//! Counts and lists as a sentence has them.

/// A count in prose, with commas.
pub fn count(count: usize) -> String {
    match count {
        ..1000 => count.to_string(),
        _ => format!("{},{:03}", self::count(count / 1000), count % 1000),
    }
}

/// `1 row is`, `2 rows are`.
pub fn agreeing(number: usize, one: &str, several: &str) -> String {
    format!("{} {}", count(number), if number == 1 { one } else { several })
}

/// `1 seed`, `2 seeds`.
pub fn counted(number: usize, noun: &str) -> String {
    agreeing(number, noun, &format!("{noun}s"))
}

/// `a`, `a and b`, `a, b and c`.
pub fn list<S: AsRef<str>>(items: &[S], conjunction: &str) -> String {
    let items: Vec<&str> = items.iter().map(AsRef::as_ref).collect();
    match items.split_last() {
        Some((last, rest)) if !rest.is_empty() => format!("{} {conjunction} {last}", rest.join(", ")),
        _ => items.concat(),
    }
}

/// The first few of `cases`, and how many more there are.
pub fn some_of(cases: &[String]) -> String {
    let more = if cases.len() > 3 { format!("; and {} more", cases.len() - 3) } else { String::new() };
    format!("{}{more}", cases[..cases.len().min(3)].join("; "))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_read_well() {
        assert_eq!([count(999), count(28_890), count(1_000_005)], ["999", "28,890", "1,000,005"]);
        assert_eq!([counted(0, "seed"), counted(1, "seed"), agreeing(1, "is", "are")], ["0 seeds", "1 seed", "1 is"]);
    }
}
