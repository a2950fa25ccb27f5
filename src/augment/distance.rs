//! The edit distance between two texts, in words.

use std::collections::HashMap;

use crate::text::segments::is_unspaced;

/// The limit on the cells of the distance table that are computed. Two texts of 4,096 words just reach it.
const CELLS: usize = 1 << 24;
/// The fewest cells on each side of the table's diagonal that are filled in.
const NARROWEST: usize = 256;

/// Splits a text, in lower case, into runs of letters and digits and single punctuation marks. In a script without
/// spaces, each letter stands alone.
fn tokens(text: &str) -> Vec<String> {
    let (mut tokens, mut open): (Vec<String>, bool) = (Vec::new(), false);
    for c in text.to_lowercase().replace(" n't", "n't").chars() {
        match tokens.last_mut() {
            Some(last) if open && c.is_alphanumeric() && !is_unspaced(c) => last.push(c),
            _ if c.is_whitespace() => {}
            _ => tokens.push(c.into()),
        }
        open = c.is_alphanumeric() && !is_unspaced(c);
    }
    tokens
}

/// The edit distance in words and marks. Case and spacing do not count.
///
/// The time for the exact distance grows with the product of the two lengths. So texts of over 4,096 words are
/// aligned only within a band around the diagonal (Ukkonen 1985). That is still exact for edits that are spread over
/// a text, and too high only if hundreds of words in a row were added or removed.
pub fn word_distance(a: &str, b: &str) -> usize {
    let mut numbers: HashMap<String, u32> = HashMap::new();
    let [a, b] = [a, b].map(|text| {
        let number = |token: String| {
            let next = numbers.len() as u32;
            *numbers.entry(token).or_insert(next)
        };
        tokens(text).into_iter().map(number).collect::<Vec<u32>>()
    });
    let (long, short) = if a.len() < b.len() { (&b, &a) } else { (&a, &b) };
    banded_distance(long, short, (CELLS / long.len().max(1)).max(NARROWEST))
}

/// Levenshtein's distance over the alignments that stay within `reach` cells of the diagonal.
fn banded_distance(long: &[u32], short: &[u32], reach: usize) -> usize {
    const OUTSIDE: usize = usize::MAX / 2;
    // `row[j]` is the distance from the part of `long` that has been read to the first `j` tokens of `short`.
    let mut row: Vec<usize> = (0..=short.len()).map(|j| if j <= reach { j } else { OUTSIDE }).collect();
    for (token, read) in long.iter().zip(1..) {
        let centre = read * short.len() / long.len();
        let (before, last) = (centre.saturating_sub(reach), short.len().min(centre + reach));
        let (mut diagonal, mut left) = (row[before], row[before] + 1);
        row[before] = left;
        for (cell, other) in row[before + 1..].iter_mut().zip(&short[before..last]) {
            left = (diagonal + usize::from(token != other)).min(*cell + 1).min(left + 1);
            diagonal = std::mem::replace(cell, left);
        }
    }
    row[short.len()]
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::stats::random::Stream;

    #[test]
    fn distance_ignores_case_and_spacing() {
        assert_eq!(word_distance("it 's good , is n't it", "It's good, isn't it"), 0);
        assert_eq!(word_distance("a b c d", "a x c d e"), 2);
    }

    #[test]
    fn short_texts_have_their_exact_distance_and_a_band_never_gives_less() {
        let mut rng = Stream::new(1).rng();
        for _ in 0..500 {
            let [a, b] = [30, 12].map(|most| (0..rng.below(most)).map(|_| rng.below(4) as u32).collect::<Vec<u32>>());
            let [text, other] = [&a, &b].map(|ids| ids.iter().map(|id| format!("{id} ")).collect::<String>());
            let exact = strsim::generic_levenshtein(&a, &b);
            assert_eq!(word_distance(&text, &other), exact);
            if a.len() >= b.len() {
                assert!((exact..=a.len() + b.len()).contains(&banded_distance(&a, &b, 1)));
            }
        }
    }

    /// The whole table would have 10^10 cells.
    #[test]
    fn a_very_long_text_has_the_distance_of_its_edits() {
        let word = |nth: usize| format!("w{nth} ");
        let edited = |nth: usize| match nth % 50 {
            0 | 10 => String::new(),
            20 => "other ".into(),
            30 => word(nth) + "more ",
            _ => word(nth),
        };
        let [source, row]: [String; 2] = [(0..100_000).map(word).collect(), (0..100_000).map(edited).collect()];
        assert_eq!(word_distance(&source, &row), 8000);
    }
}
