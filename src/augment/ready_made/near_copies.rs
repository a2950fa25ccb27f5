//! Finds the texts that equal, or nearly equal, one of a set of other texts.
//!
//! Two texts are near copies if the words that they share make up at least four fifths of the distinct words of each.
//! Case, punctuation and the order of the words do not count.

use std::collections::{HashMap, HashSet};

use crate::data::Example;
use crate::text::segments::plain_words;

pub struct NearCopies {
    texts: Vec<HashSet<String>>,
    /// For a word, the texts that have it among their rarest. A near copy lacks at most a fifth of a text's words, so
    /// it has one of any fifth plus one. Only those are listed here (prefix filtering; Bayardo et al. 2007).
    by_rare_word: HashMap<String, Vec<usize>>,
}

fn distinct_words(example: &Example) -> HashSet<String> {
    let example = example.tidied();
    [Some(&example.text), example.text_b.as_ref()].into_iter().flatten().flat_map(|text| plain_words(text)).collect()
}

fn are_near(a: &HashSet<String>, b: &HashSet<String>) -> bool {
    5 * a.intersection(b).count() >= 4 * a.len().max(b.len())
}

impl NearCopies {
    pub fn of(examples: &[&Example]) -> Self {
        let texts: Vec<HashSet<String>> = examples.iter().map(|example| distinct_words(example)).collect();
        let mut frequencies: HashMap<&String, usize> = HashMap::new();
        texts.iter().flatten().for_each(|word| *frequencies.entry(word).or_default() += 1);
        let mut by_rare_word: HashMap<String, Vec<usize>> = HashMap::new();
        for (place, text) in texts.iter().enumerate() {
            let mut words = Vec::from_iter(text);
            words.sort_by_key(|word| frequencies[word]);
            for word in words.into_iter().take(text.len() / 5 + 1) {
                by_rare_word.entry(word.clone()).or_default().push(place);
            }
        }
        Self { texts, by_rare_word }
    }

    pub fn contains(&self, example: &Example) -> bool {
        let words = distinct_words(example);
        let mut candidates = words.iter().filter_map(|word| self.by_rare_word.get(word)).flatten();
        candidates.any(|&place| are_near(&self.texts[place], &words))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::Label;
    use crate::stats::random::Stream;

    fn example(text: &str) -> Example {
        Example::new(text.into(), None, Label::Unknown)
    }

    #[test]
    fn a_small_edit_leaves_a_near_copy() {
        let held_out = ["The lamp broke within a week.", "这家餐厅的菜很好吃，服务也很周到。"].map(example);
        let near = NearCopies::of(&Vec::from_iter(&held_out));
        for text in
            ["the lamp broke , within a WEEK", "This lamp broke within a week", "这家餐厅的菜很好吃，服务也非常周到"]
        {
            assert!(near.contains(&example(text)), "{text}");
        }
        for text in ["The kettle broke within a day.", "The lamp", "?!", "房间很干净。"] {
            assert!(!near.contains(&example(text)), "{text}");
        }
    }

    #[test]
    fn the_index_finds_what_comparing_every_pair_finds() {
        let mut rng = Stream::new(1).rng();
        let mut random =
            |_| example(&(0..4 + rng.below(14)).map(|_| format!("w{} ", rng.below(18))).collect::<String>());
        let [held_out, rows]: [Vec<Example>; 2] = [40, 300].map(|count| (0..count).map(&mut random).collect());
        let near = NearCopies::of(&Vec::from_iter(&held_out));
        let expected = |row: &Example| near.texts.iter().any(|text| are_near(text, &distinct_words(row)));
        assert!(rows.iter().all(|row| near.contains(row) == expected(row)));
        assert!((10..290).contains(&rows.iter().filter(|row| near.contains(row)).count()));
    }
}
