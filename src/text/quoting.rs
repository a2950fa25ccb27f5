//! A user's text as one inert part of a URL, a shell's command or a spreadsheet.

/// `name` as one part of a URL's path.
pub fn in_url(name: &str) -> String {
    name.bytes()
        .map(|byte| {
            if byte.is_ascii_alphanumeric() || b"-_.".contains(&byte) {
                (byte as char).to_string()
            } else {
                format!("%{byte:02X}")
            }
        })
        .collect()
}

/// `word` as one word of a shell's command, whatever is in it.
pub fn in_shell(word: &str) -> String {
    if !word.is_empty() && word.chars().all(|c| c.is_alphanumeric() || "_-./=:,%+".contains(c)) {
        return word.into();
    }
    format!("'{}'", word.replace('\'', r"'\''"))
}

/// A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first. It does not run a number, or
/// a sign by itself.
pub fn in_spreadsheet(text: &str) -> String {
    let bare = text.trim();
    let is_formula =
        bare.starts_with(['=', '+', '-', '@']) && bare.len() > 1 && !bare.parse().is_ok_and(f64::is_finite);
    if is_formula { format!("'{text}") } else { text.into() }
}
