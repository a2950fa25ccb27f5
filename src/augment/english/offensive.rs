//! Slurs and obscenities, which no method writes into a row.
//!
//! The bundled WordNet lacks the senses that it marks as offensive. But many such words also have a harmless sense, as
//! a synonym of `cigarette` or `rooster`, and a reader does not see which was meant.

use std::sync::LazyLock;

use regex::Regex;

const PATTERN: &str = r"(?ix) fuck | shit | \b(?:spics?\b|whor[ei]|slut|bitch|bastard|cunt|nigg[ae]r|wank|piss|mongolo|mongolism|cretin)
    | \b(?: ass | arse | asshole | arsehole | bollock | boob | bugger | butch | chink | cock | coon | crap | darky | darkie
        | dick | dickhead | dike | dyke | fag | faggot | fagot | fanny | fart | gook | gyp | gypsy | gipsy | half-breed | homo
        | jack\ off | jerk\ off | jew | kaffir | knocker | mammy | negro | negroid | papist | pecker | pom | pommy | poof
        | pouf | prick | puss | pussy | queer | retard | sheeny | spastic | spick | squaw | tit | titty | turd | twat
        | wog | fannies | gypsies | pussies | titties | crappy | crapper
      ) (?: e?s | [gp]?ed | [gp]?ing )? \b";

pub fn is_offensive(words: &str) -> bool {
    static OFFENSIVE: LazyLock<Regex> = LazyLock::new(|| Regex::new(PATTERN).expect("a valid pattern"));
    OFFENSIVE.is_match(words)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn inflections_and_phrases_count_but_words_that_only_contain_one_do_not() {
        assert!(
            ["fags", "Bitching", "bullshit", "pain in the ass", "crapped", "retarded"].into_iter().all(is_offensive)
        );
        assert!(
            !["class", "assess", "title", "cocktail", "scrap", "spices", "spiced", "swank"]
                .into_iter()
                .any(is_offensive)
        );
    }
}
