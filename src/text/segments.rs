//! Word boundaries in the scripts that are written without spaces, from ICU's dictionaries and models.

use std::ops::Range;
use std::sync::LazyLock;

use icu_segmenter::options::WordBreakInvariantOptions;
use icu_segmenter::{WordSegmenter, WordSegmenterBorrowed};

use super::spacing::lower_case_words;

/// Whether `c` is a letter of Thai, Lao, Burmese, Khmer, Japanese or Chinese.
pub fn is_unspaced(c: char) -> bool {
    matches!(c, '\u{e00}'..='\u{eff}' | '\u{1000}'..='\u{109f}' | '\u{1780}'..='\u{17ff}' | '\u{3040}'..='\u{30ff}'
        | '\u{3400}'..='\u{9fff}' | '\u{f900}'..='\u{faff}' | '\u{20000}'..='\u{323af}')
}

/// Cuts a text into words, and the marks and spaces between them.
pub fn segments(text: &str) -> Vec<Range<usize>> {
    static SEGMENTER: LazyLock<WordSegmenterBorrowed<'static>> =
        LazyLock::new(|| WordSegmenter::new_auto(WordBreakInvariantOptions::default()));
    let boundaries: Vec<usize> = SEGMENTER.segment_str(text).collect();
    boundaries.windows(2).map(|pair| pair[0]..pair[1]).collect()
}

/// A text's words in any script, in lower case and without punctuation.
pub fn plain_words(text: &str) -> Vec<String> {
    if !text.contains(is_unspaced) {
        return lower_case_words(text);
    }
    let pieces = segments(text).into_iter().map(|range| &text[range]);
    pieces.filter(|piece| piece.contains(char::is_alphanumeric)).map(str::to_lowercase).collect()
}
