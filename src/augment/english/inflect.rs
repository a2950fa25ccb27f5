//! English inflection, in both directions: spelling rules, and the bundled list of forms that break them.

use std::collections::HashMap;
use std::sync::LazyLock;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Form {
    Base,
    Plural,
    Third,
    Past,
    Participle,
    Gerund,
    Comparative,
    Superlative,
}

#[derive(Default)]
struct Irregular {
    forms: HashMap<(Form, &'static str), &'static str>,
    bases: HashMap<(Form, &'static str), Vec<&'static str>>,
}

static IRREGULAR: LazyLock<Irregular> = LazyLock::new(|| {
    let mut irregular = Irregular::default();
    for line in super::asset::unpack(include_bytes!("../../../assets/wordnet/forms.tsv.gz")).lines() {
        let [name, base, word] = line.split('\t').collect::<Vec<_>>()[..] else { continue };
        let form = match name {
            "plural" => Form::Plural,
            "third" => Form::Third,
            "past" => Form::Past,
            "participle" => Form::Participle,
            "gerund" => Form::Gerund,
            "comparative" => Form::Comparative,
            _ => Form::Superlative,
        };
        irregular.forms.insert((form, base), word);
        irregular.bases.entry((form, word)).or_default().push(base);
    }
    irregular
});

fn is_vowel(c: char) -> bool {
    "aeiou".contains(c)
}

/// The base forms that give `word` as their `form`, likeliest first. Not all of them are words.
pub fn bases(word: &str, form: Form) -> impl Iterator<Item = String> + '_ {
    let endings: &[(&str, &str)] = match form {
        Form::Base => &[("", "")],
        Form::Plural => &[("s", ""), ("es", ""), ("ies", "y"), ("men", "man")],
        Form::Third => &[("s", ""), ("es", ""), ("ies", "y")],
        Form::Past | Form::Participle => &[("d", ""), ("ed", ""), ("ied", "y")],
        Form::Gerund => &[("ing", "e"), ("ing", ""), ("ying", "ie")],
        Form::Comparative => &[("r", ""), ("er", ""), ("ier", "y")],
        Form::Superlative => &[("st", ""), ("est", ""), ("iest", "y")],
    };
    let listed: Vec<String> =
        IRREGULAR.bases.get(&(form, word)).into_iter().flatten().map(|&base| base.to_owned()).collect();
    let regular =
        endings.iter().filter_map(move |(ending, restored)| Some(format!("{}{restored}", word.strip_suffix(ending)?)));
    // "hoped" is not from "hop", which gives "hopped". A spelling without a doubled l is as good as one with it.
    let gives_word = move |base: &String| base.ends_with('l') || inflect(base, form).as_deref() == Some(word);
    listed.into_iter().chain(regular.filter(gives_word))
}

/// `base` in that form, or `None` where the form is not known. In a phrase only the head is inflected: the first word
/// of a verb, or the last word of a noun before any preposition.
pub fn inflect(base: &str, form: Form) -> Option<String> {
    let head = match form {
        Form::Base => return Some(base.to_owned()),
        Form::Comparative | Form::Superlative => return compare(base, form),
        Form::Plural => {
            let end = [" of ", " in ", " at ", " on ", " for ", "-of-", "-in-"]
                .iter()
                .filter_map(|word| base.find(word))
                .min()
                .unwrap_or(base.len());
            base[..end].rfind([' ', '-']).map_or(0, |space| space + 1)..end
        }
        _ => {
            let end = base.find(' ').unwrap_or(base.len());
            base[..end].rfind('-').map_or(0, |hyphen| hyphen + 1)..end
        }
    };
    let word = &base[head.clone()];
    let inflected = match IRREGULAR.forms.get(&(form, word)) {
        Some(&"-") => return None,
        Some(&listed) => listed.to_owned(),
        None if word.len() < 2 || !word.chars().all(|c| c.is_ascii_lowercase()) => return None,
        None => regular(word, form),
    };
    Some(format!("{}{inflected}{}", &base[..head.start], &base[head.end..]))
}

fn regular(word: &str, form: Form) -> String {
    let stem = |cut: usize| &word[..word.len() - cut];
    let ends = |endings: &[&str]| endings.iter().any(|ending| word.ends_with(ending));
    let consonant_y = word.ends_with('y') && !stem(1).ends_with(is_vowel);
    match form {
        Form::Plural if word.ends_with("man") => format!("{}en", stem(2)),
        // "specs" and "works" are plural already.
        Form::Plural if word.ends_with('s') && !ends(&["ss", "us", "is", "as"]) => word.to_owned(),
        Form::Plural | Form::Third if consonant_y => format!("{}ies", stem(1)),
        Form::Plural | Form::Third if ends(&["s", "x", "z", "ch", "sh"]) => format!("{word}es"),
        Form::Third if word.ends_with('o') && !stem(1).ends_with(is_vowel) => format!("{word}es"),
        Form::Plural | Form::Third => format!("{word}s"),
        Form::Gerund if word.ends_with("ie") => format!("{}ying", stem(2)),
        Form::Gerund if word.ends_with('e') && !ends(&["ee", "ye", "oe"]) => format!("{}ing", stem(1)),
        Form::Gerund => format!("{word}ing"),
        _ if consonant_y => format!("{}ied", stem(1)),
        _ => format!("{}ed", word.strip_suffix('e').unwrap_or(word)),
    }
}

/// A word of one syllable takes an ending; a longer one takes "more" or "most" unless it is listed.
fn compare(base: &str, form: Form) -> Option<String> {
    let (ending, adverb) = if form == Form::Comparative { ("er", "more") } else { ("est", "most") };
    if let Some(&listed) = IRREGULAR.forms.get(&(form, base)) {
        return Some(listed.to_owned());
    }
    let stem = base.strip_suffix('e').unwrap_or(base);
    let syllables = stem.split(|c| !is_vowel(c) && c != 'y').filter(|run| !run.is_empty()).count();
    let short = syllables == 1 && !base.contains([' ', '-']) && !base.ends_with("ed");
    (!base.contains(' ')).then(|| if short { format!("{stem}{ending}") } else { format!("{adverb} {base}") })
}

#[cfg(test)]
mod tests {
    use super::Form::*;
    use super::*;

    #[test]
    fn forms_are_made_and_undone() {
        let cases = [
            ("car", Plural, "cars"),
            ("city", Plural, "cities"),
            ("box", Plural, "boxes"),
            ("child", Plural, "children"),
            ("woman", Plural, "women"),
            ("knife", Plural, "knives"),
            ("hero", Plural, "heroes"),
            ("go", Third, "goes"),
            ("have", Third, "has"),
            ("buy", Past, "bought"),
            ("go", Past, "went"),
            ("go", Participle, "gone"),
            ("undertake", Participle, "undertaken"),
            ("put", Past, "put"),
            ("upset", Past, "upset"),
            ("stop", Past, "stopped"),
            ("hope", Past, "hoped"),
            ("try", Past, "tried"),
            ("work", Past, "worked"),
            ("make", Gerund, "making"),
            ("run", Gerund, "running"),
            ("die", Gerund, "dying"),
            ("see", Gerund, "seeing"),
            ("sing", Gerund, "singing"),
            ("good", Comparative, "better"),
            ("big", Superlative, "biggest"),
            ("large", Comparative, "larger"),
        ];
        for (base, form, word) in cases {
            assert_eq!(inflect(base, form).as_deref(), Some(word));
            assert!(bases(word, form).any(|found| found == base), "{word}");
        }
        assert!(
            !bases("hoped", Past).any(|base| base == "hop") && !bases("singing", Gerund).any(|base| base == "singe")
        );
    }

    #[test]
    fn a_phrase_inflects_its_head() {
        assert_eq!(inflect("give up", Past).unwrap(), "gave up");
        assert_eq!(inflect("cable car", Plural).unwrap(), "cable cars");
        assert_eq!(inflect("point of view", Plural).unwrap(), "points of view");
        assert_eq!(inflect("beautiful", Superlative).unwrap(), "most beautiful");
    }
}
