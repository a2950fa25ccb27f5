//! Words in any script. In the scripts that put no spaces between words, each character counts as one.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

const UNSPACED: &str = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}ー]";

static WORD: LazyLock<Regex> = LazyLock::new(|| regex(&format!(r"{UNSPACED}\p{{M}}*|[\w--{UNSPACED}]+|\S")));
static CHARACTER: LazyLock<Regex> = LazyLock::new(|| regex(UNSPACED));
static PUNCTUATION: LazyLock<Regex> = LazyLock::new(|| regex(r"\p{P}"));

fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the patterns above are valid")
}

/// The bytes of each word. A word is a run of letters and digits, or else one character, such as a comma.
pub fn ranges(text: &str) -> Vec<Range<usize>> {
    WORD.find_iter(text).map(|word| word.range()).collect()
}

/// The bytes of each run of characters between spaces.
pub fn between_spaces(text: &str) -> Vec<Range<usize>> {
    let ends = text.match_indices(' ').map(|(at, _)| at).chain([text.len()]);
    ends.scan(0, |start, end| Some(std::mem::replace(start, end + 1)..end)).collect()
}

/// Whether `text` has a character of a script such as Chinese, Japanese or Thai.
pub fn has_unspaced_script(text: &str) -> bool {
    !text.is_ascii() && CHARACTER.is_match(text)
}

/// `text` without any punctuation, and with spaces around each character of a script that has none.
pub fn spaced_out(text: &str) -> String {
    CHARACTER.replace_all(&PUNCTUATION.replace_all(text, ""), " $0 ").into_owned()
}
