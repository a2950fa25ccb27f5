//! Finds the names that the tagger takes for common words, such as `Reading` and `Bath`.

use std::collections::HashSet;
use std::sync::LazyLock;

use super::asset::unpack;
use super::tagger::Tag;
use crate::augment::words::{Kind, Token};

/// The common nouns that are also the names of places.
static PLACES: LazyLock<HashSet<&str>> =
    LazyLock::new(|| unpack(include_bytes!("../../../assets/wordnet/places.tsv.gz")).lines().collect());

/// Whether the token at `place` is a name, or part of one. `tags` is empty if the text has not been tagged.
pub fn is_name(text: &str, tokens: &[Token], tags: &[Tag], place: usize) -> bool {
    let word = |place: usize| tokens.get(place).map_or("", |token| &text[token.range.clone()]);
    let has_capital =
        |place: usize| word(place).starts_with(char::is_uppercase) && word(place).contains(char::is_lowercase);
    let starts_sentence = place.checked_sub(1).is_none_or(|last| {
        let ends_sentence = word(last).ends_with(['.', '!', '?', ':', '"', '“', '`', '>', '。'])
            || last == 0 && tokens[0].kind != Kind::Word;
        ends_sentence || text[tokens[last].range.end..tokens[place].range.start].contains('\n')
    });
    if has_capital(place) && !starts_sentence {
        // In a headline, every word has a capital.
        return (0..tokens.len()).any(|other| word(other).len() > 3 && word(other).starts_with(char::is_lowercase))
            || (0..tokens.len()).filter(|&other| word(other).starts_with(char::is_lowercase)).count() * 3
                > tokens.len();
    }

    // A first word's capital says nothing, and nor does a text in lower case. There the sign of a name is a singular
    // noun with no article, which is known as a place or is joined to a name.
    let has_tag = |place: usize, name: &str| tags.get(place).is_some_and(|tag| tag.name() == name);
    if !has_tag(place, "NOUN") {
        return false;
    }
    let is_place = PLACES.contains(word(place).to_lowercase().as_str());
    if has_capital(place) {
        return is_place || has_capital(place + 1 + usize::from(["and", "&"].contains(&word(place + 1))));
    }
    let follows_preposition = place > 0 && ["in", "to", "from", "near", "across"].contains(&word(place - 1));
    is_place && follows_preposition && !text.contains(char::is_uppercase)
}
