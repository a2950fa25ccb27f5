//! Keeps `a` and `an` right when the word after them changes.

use std::ops::Range;

use crate::augment::edit::Edit;

/// Whether `word` starts with the sound of a vowel, as `hour` does and `unit` does not.
fn starts_with_vowel(word: &str) -> bool {
    let word = word.to_lowercase();
    let starts = |prefixes: &str| prefixes.split(' ').any(|prefix| word.starts_with(prefix));
    if starts("heir honest honor honour hour unid unill unim unin uniron oner x-") {
        return true;
    }
    word.starts_with(['a', 'e', 'i', 'o', 'u', '8'])
        && !starts("eu ewe once one ubi ufo uk unanim uni ura ure uri uro usa use usu ute uti uto uv")
}

/// The edits to the articles that stand before the new words of `edits`. `words` are the ranges that may be edited.
pub fn refit_articles(text: &str, words: &[Range<usize>], edits: &[Edit]) -> Vec<Edit> {
    let refit = |pair: &[Range<usize>]| {
        let (range, next) = (pair[0].clone(), pair[1].start);
        let (article, before) = (&text[range.clone()], text[..range.start].trim_end());
        // The `A` of `vitamin A pills` is no article.
        let starts_sentence = || !before.ends_with(char::is_alphanumeric) || !text.contains(char::is_lowercase);
        let is_article = ["a", "an"].contains(&article) || ["A", "An", "AN"].contains(&article) && starts_sentence();
        if !is_article || !text[range.end..next].trim().is_empty() || edits.iter().any(|edit| edit.range == range) {
            return None;
        }
        // An insertion comes before a replacement at the same place.
        let new = edits.iter().filter(|edit| edit.range.start == next).min_by_key(|edit| edit.range.end)?;
        let n = if text.contains(char::is_lowercase) { "n" } else { "N" };
        let fitting = format!("{}{}", &article[..1], if starts_with_vowel(&new.text) { n } else { "" });
        (fitting != article).then_some(Edit { range, text: fitting })
    };
    words.windows(2).filter_map(refit).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_sound_decides_and_not_the_letter() {
        assert!("automobile hour honest unusual uninvited upset onerous".split(' ').all(starts_with_vowel));
        assert!(!"mind house unit useful European one-off utility".split(' ').any(starts_with_vowel));
    }
}
