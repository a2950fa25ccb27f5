//! The form of text that FSMT was trained on: marks apart from words, `@-@` inside compounds, and XML entities.
//!
//! Moses also keeps a list of abbreviations for each language. Here a full stop stays on its word unless it ends the
//! sentence, which comes to the same for one sentence at a time.

use std::sync::LazyLock;

use regex::Regex;

const ENTITIES: [(&str, &str); 8] = [
    ("&", "&amp;"),
    ("|", "&#124;"),
    ("<", "&lt;"),
    (">", "&gt;"),
    ("'", "&apos;"),
    ("\"", "&quot;"),
    ("[", "&#91;"),
    ("]", "&#93;"),
];

/// A run of full stops, a word with what stays inside it, or any other single mark.
static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\.{2,}|(?:\d(?:,\d)+|[\p{L}\p{M}\p{N}])+(?:\.[\p{L}\p{M}\p{N}]+)*(?:\.{2,}|\.)?|\S")
        .expect("a valid pattern")
});

pub fn tokenize(text: &str, english: bool) -> String {
    let text = text
        .replace(['“', '”', '„'], "\"")
        .replace(['‘', '’', '`'], "'")
        .replace("''", "\"")
        .replace('–', "-")
        .replace('—', " - ")
        .replace('…', "...");
    let last_word = text.rfind(char::is_alphanumeric).unwrap_or(0);
    let mut out = String::new();
    for found in TOKEN.find_iter(&text) {
        let between =
            |test: fn(char) -> bool| text[..found.start()].ends_with(test) && text[found.end()..].starts_with(test);
        let (token, word) = (found.as_str(), found.as_str().trim_end_matches('.'));
        match token {
            "-" if between(char::is_alphanumeric) => out.push_str("@-@ "),
            "'" if english && between(char::is_alphabetic) => out.push('\''),
            _ if found.end() > last_word && !word.contains('.') || token.ends_with("..") => {
                out.extend([word, " ", &token[word.len()..], " "])
            }
            _ => out.extend([token, " "]),
        }
    }
    ENTITIES
        .iter()
        .fold(out.split_whitespace().collect::<Vec<_>>().join(" "), |text, (mark, entity)| text.replace(mark, entity))
}

pub fn detokenize(text: &str) -> String {
    crate::text::spacing::join(
        &ENTITIES.iter().rev().fold(text.replace(" @-@ ", "-"), |text, (mark, entity)| text.replace(entity, mark)),
    )
}
