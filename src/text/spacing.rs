//! Text as people write it, and text as a treebank tokeniser leaves it: `it 's good , really`.

/// The pieces that a treebank tokeniser cuts from the end of a word.
pub const CLITICS: [&str; 7] = ["n't", "'s", "'re", "'ve", "'ll", "'d", "'m"];
pub const BRACKETS: [(&str, &str); 6] =
    [("-lrb-", "("), ("-rrb-", ")"), ("-lsb-", "["), ("-rsb-", "]"), ("-lcb-", "{"), ("-rcb-", "}")];

/// The runs of letters and digits, which are the same however a text is spaced and cased.
pub fn lower_case_words(text: &str) -> Vec<String> {
    text.to_lowercase()
        .split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .map(str::to_owned)
        .collect()
}

/// Where a word's clitic starts, if it has one after something else.
pub fn clitic_start(word: &str) -> Option<usize> {
    CLITICS.iter().find_map(|clitic| {
        let at = word.len().checked_sub(clitic.len()).filter(|&at| at > 0)?;
        word.get(at..)?.eq_ignore_ascii_case(clitic).then_some(at)
    })
}

/// Whether a token is written without a space before it.
#[cfg(feature = "train")]
fn clings(token: &str) -> bool {
    token.chars().all(|c| ".,;:!?%)]}".contains(c))
        || token == "'t"
        || CLITICS.iter().any(|clitic| token.eq_ignore_ascii_case(clitic))
}

#[cfg(feature = "train")]
pub fn is_tokenised(text: &str) -> bool {
    text.split_whitespace().skip(1).any(|token| clings(token) && token != "...")
}

/// Tokenised text as it would be written.
#[cfg(feature = "train")]
pub fn join(text: &str) -> String {
    let (mut out, mut opened, mut in_quotes) = (String::new(), true, false);
    for token in text.split_whitespace() {
        let token =
            BRACKETS.iter().find(|(name, _)| token.eq_ignore_ascii_case(name)).map_or(token, |(_, bracket)| bracket);
        let (is_quote, closes) = (["\"", "``", "''"].contains(&token), token == "''" || token == "\"" && in_quotes);
        if !(opened || closes || clings(token) || token == "'" && out.ends_with('s')) {
            out.push(' ');
        }
        out.push_str(if is_quote { "\"" } else { token });
        in_quotes = if is_quote { !closes } else { in_quotes };
        opened = is_quote && !closes || ["(", "[", "{", "$"].contains(&token);
    }
    out
}

/// `text` tokenised, with brackets, quotes and clitics spelt as `model` has them.
#[cfg(feature = "train")]
pub fn split_like(text: &str, model: &str) -> String {
    let whole_words = model.split_whitespace().any(|word| clitic_start(word).is_some());
    let spell = |mark: &str, opening: bool| match BRACKETS
        .iter()
        .find(|(name, bracket)| *bracket == mark && model.to_lowercase().contains(name))
    {
        Some((name, _)) if model.contains(name) => (*name).to_owned(),
        Some((name, _)) => name.to_uppercase(),
        None if mark == "\"" && model.contains("``") => if opening { "``" } else { "''" }.to_owned(),
        None => mark.to_owned(),
    };
    let mut tokens: Vec<String> = Vec::new();
    for chunk in text.split_whitespace() {
        let rest = chunk.trim_start_matches(['"', '(', '[', '{', '$']);
        let mut word = rest.trim_end_matches(['"', ')', ']', '}', '.', ',', ';', ':', '!', '?', '%']);
        // "U.S." keeps its last stop, and "401(k)" its bracket.
        let keeps = |inner: char, last: char| word.contains(inner) && rest[word.len()..].starts_with(last);
        if keeps('.', '.') && word.ends_with(char::is_alphabetic) || keeps('(', ')') {
            word = &rest[..=word.len()];
        }
        let cut = clitic_start(word).filter(|_| !whole_words).unwrap_or(word.len());
        tokens.extend(chunk[..chunk.len() - rest.len()].split_inclusive(|_| true).map(|mark| spell(mark, true)));
        tokens.extend([&word[..cut], &word[cut..]].into_iter().filter(|part| !part.is_empty()).map(str::to_owned));
        let marks = rest[word.len()..].replace("...", "…");
        tokens.extend(marks.split_inclusive(|_| true).map(|mark| spell(mark, false).replace('…', "...")));
    }
    tokens.join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tokenised_text_is_joined_and_split_again() {
        let cases = [
            ("it 's good , really", "it's good, really"),
            ("a 401(k) plan ?", "a 401(k) plan?"),
            ("he did n't pay $ 4.50 -lrb- or 5 % -rrb- in the u.s. ...", "he didn't pay $4.50 (or 5%) in the u.s...."),
            ("Who wrote `` The Raven '' ?", "Who wrote \"The Raven\"?"),
            ("it's a \" classic \" , they say .", "it's a \"classic\", they say."),
        ];
        for (tokenised, written) in cases {
            assert!(is_tokenised(tokenised) && !is_tokenised(written));
            assert_eq!((join(tokenised), split_like(written, tokenised)), (written.to_owned(), tokenised.to_owned()));
        }
    }
}
