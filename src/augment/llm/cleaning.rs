//! Takes the row out of a model's reply, or says why the reply has none.
//!
//! A rule is skipped where the source itself looks like what the rule removes, as in a dataset of quotations or of
//! apologies. The rules for preambles and refusals know only English.

use std::sync::LazyLock;

use regex::Regex;

use super::generator::{Ending, Reply};
use crate::text::spacing::{self, lower_case_words};

/// Why a reply gives no row.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Flaw {
    Empty,
    CutOff,
    Refusal,
    Copy,
    Repeat,
    PromptTooLong,
}

impl Flaw {
    /// The words that follow a count of such replies.
    pub fn words(self) -> &'static str {
        match self {
            Self::Empty => "empty",
            Self::CutOff => "cut off at `max_tokens`",
            Self::Refusal => "refused",
            Self::Copy => "copied from the source",
            Self::Repeat => "repeating an earlier reply",
            Self::PromptTooLong => "with a prompt too long for the model",
        }
    }
}

#[derive(Debug, PartialEq)]
pub struct Cleaned {
    pub text: String,
    /// Whether anything was removed from around the text.
    pub was_trimmed: bool,
}

struct Patterns {
    reasoning: Regex,
    unfinished_reasoning: Regex,
    refusal: Regex,
    /// What comes before the text, in the order in which it is removed.
    openings: [Regex; 5],
    /// From the start of a second item or of a closing remark to the end.
    closings: [Regex; 2],
}

static PATTERNS: LazyLock<Patterns> = LazyLock::new(|| {
    let pattern = |source: &str| Regex::new(source).expect("a valid pattern");
    Patterns {
        reasoning: pattern(r"(?is)^.*</(?:think|thinking|reasoning)>"),
        unfinished_reasoning: pattern(r"(?i)^<(?:think|thinking|reasoning)>"),
        refusal: pattern(
            r"(?ix)^(?: as\ an\ ai\b
            | (?:(?:i['’]m\ sorry|i\ am\ sorry|sorry|i\ apologi[sz]e|unfortunately)[,.]?\ (?:but\ )?)?
              i(?:\ can['’]?t|\ cannot|\ won['’]t|\ will\ not|(?:\ am|['’]m)\ (?:unable|not\ able)\ to)
              \ (?:help(?:\ with|\ you|\.|$)|assist|fulfil|comply|provide|create|generate|paraphrase|write|do\ that))",
        ),
        openings: [
            pattern(r"(?i)^(?:sure|certainly|of course|okay|absolutely)(?: thing)?[!,.] *(?:\n|(?<kept>here\b))"),
            pattern(
                r"(?ix)^(?: [^\n]{0,150}:\**\ *\n
                | here(?:['’]s|\ is|\ are)\b[^:\n]{0,60}\b(?:paraphras|rephras|rewrit|version|example|text|sentence)[^:\n]{0,60}:)",
            ),
            pattern(r"^```\w*\n|^\**(?i:label):[^\n]*\n"),
            pattern(r"^(?:\d{1,2}[.)]|[-*•]) "),
            pattern(
                r"(?ix)^\**(?:(?:new|paraphrased|rephrased|rewritten|second)\ )*
                (?:paraphrase|text|sentence|version|example|output)(?:\ \d)?\**:\**",
            ),
        ],
        closings: [
            pattern(r"(?s)\n\s*(?:2[.)]|[-*•]) .*"),
            pattern(
                r"(?is)\n\s*(?:```|\(?note\b|label:|explanation:|let me know|i hope th|this (?:paraphrase|version)).*",
            ),
        ],
    }
});

const QUOTES: [(&str, &str); 7] =
    [("**", "**"), ("\"", "\""), ("“", "”"), ("'", "'"), ("«", "»"), ("「", "」"), ("`", "`")];

/// `text` without the quotes around the whole of it, if it has any.
fn unquoted(text: &str) -> Option<&str> {
    QUOTES.iter().find_map(|(open, close)| {
        let inner = text.strip_prefix(open)?.strip_suffix(close)?;
        // In `"Good," she said, "very good"` the outer marks are not a pair.
        (!inner.contains(&format!("{close} "))).then(|| inner.trim())
    })
}

/// The first lines of `text`, as one. They end once they are half as long as `source`, since what follows is then
/// another attempt or a remark.
fn first_lines(text: &str, source: &str) -> String {
    let mut kept = String::new();
    for line in text.lines().map(str::trim).filter(|line| !line.is_empty()) {
        kept = if kept.is_empty() { line.into() } else { format!("{kept} {line}") };
        if 2 * kept.len() >= source.len() {
            break;
        }
    }
    kept
}

/// `source` is the text that the reply is to stand in for.
pub fn clean(reply: &Reply, source: &str) -> Result<Cleaned, Flaw> {
    match reply.ending {
        Ending::Finished => {}
        Ending::CutOff => return Err(Flaw::CutOff),
        Ending::Refused => return Err(Flaw::Refusal),
        Ending::PromptTooLong => return Err(Flaw::PromptTooLong),
    }
    let (patterns, whole) = (&*PATTERNS, reply.text.trim().replace("\r\n", "\n"));
    let remove = |text: String, pattern: &Regex| match pattern.is_match(source) {
        true => text,
        false => pattern.replace(&text, "$kept").trim().to_owned(),
    };
    let text = remove(whole.clone(), &patterns.reasoning);
    for (pattern, flaw) in [(&patterns.unfinished_reasoning, Flaw::CutOff), (&patterns.refusal, Flaw::Refusal)] {
        if pattern.is_match(&text) && !pattern.is_match(source) {
            return Err(flaw);
        }
    }
    let mut text = patterns.openings.iter().chain(&patterns.closings).fold(text, remove);
    if !source.contains('\n') {
        text = first_lines(&text, source);
    }
    while let Some(inner) = unquoted(&text).filter(|_| unquoted(source).is_none()) {
        text = inner.to_owned();
    }
    let was_trimmed = !text.split_whitespace().eq(whole.split_whitespace());
    if !text.contains(char::is_alphanumeric) || text.ends_with(':') && !source.ends_with(':') {
        return Err(Flaw::Empty);
    }
    // A corpus such as SST-2 is tokenised and in lower case. Rows that were not would stand out from its test set.
    if spacing::is_tokenised(source) {
        text = spacing::split_like(&text, source);
        if !source.contains(char::is_uppercase) {
            text = text.to_lowercase();
        }
    }
    if lower_case_words(&text) == lower_case_words(source) {
        Err(Flaw::Copy)
    } else {
        Ok(Cleaned { text, was_trimmed })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SOURCE: &str = "The film was good.";

    fn cleaned(text: &str, source: &str) -> Result<Cleaned, Flaw> {
        clean(&Reply { text: text.into(), ..Reply::none(Ending::Finished) }, source)
    }

    #[test]
    fn what_surrounds_the_row_is_removed() {
        for reply in [
            "Sure! Here is a paraphrase of the text:\n\nA fine movie.",
            "Sure, here's a rewritten version: \"A fine movie.\"",
            "Certainly!\r\n\r\nA fine movie.\r\n\r\nLet me know if you need more!",
            "**Paraphrase:** A fine movie.",
            "Label: positive\nNew text: “A fine movie.”",
            "Three ways to say it:\n1. **\"A fine movie.\"**\n2. A nice one.\n3. Lovely.",
            "- A fine movie.\n- A nice one.",
            "<think>\nThey want: a paraphrase.\n</think>\n\nA fine movie.",
            "The opening tag was in the prompt.</think>A fine movie.",
            "```text\nA fine movie.\n```",
            "A fine movie.\n\nI changed two words.",
        ] {
            assert_eq!(
                cleaned(reply, SOURCE),
                Ok(Cleaned { text: "A fine movie.".into(), was_trimmed: true }),
                "{reply}"
            );
        }
    }

    #[test]
    fn a_row_that_only_resembles_such_things_stays_whole() {
        for (reply, source) in [
            ("Sure, it is long, but it is good.", SOURCE),
            ("Here is the thing: it was good.", SOURCE),
            ("I can't help loving this film.", SOURCE),
            ("\"Good,\" she said, \"very good\"", SOURCE),
            ("3.5 stars from me.", SOURCE),
            ("\"A fine movie.\"", "\"The film was good.\""),
            ("1. Heat the pan.\n2. Add oil.", "1. Warm the pan.\n2. Pour in oil."),
            ("Sorry, I can't help with that.", "I'm sorry, but I cannot assist you."),
        ] {
            assert_eq!(cleaned(reply, source), Ok(Cleaned { text: reply.into(), was_trimmed: false }));
        }
    }

    #[test]
    fn a_reply_without_a_row_says_why() {
        for (reply, flaw) in [
            (" \n", Flaw::Empty),
            ("\"\"", Flaw::Empty),
            ("Here is a paraphrase:", Flaw::Empty),
            ("<think>Hm.</think>", Flaw::Empty),
            ("<think>The user wants", Flaw::CutOff),
            ("I'm sorry, but I can't help with that.", Flaw::Refusal),
            ("I cannot fulfill this request.", Flaw::Refusal),
            ("As an AI language model, I have no opinion.", Flaw::Refusal),
            ("Text: \"the film was GOOD\"", Flaw::Copy),
        ] {
            assert_eq!(cleaned(reply, SOURCE), Err(flaw), "{reply}");
        }
    }

    #[test]
    fn a_row_takes_the_conventions_of_a_tokenised_source() {
        assert_eq!(cleaned("It isn't bad, really.", "it 's good .").unwrap().text, "it is n't bad , really .");
    }

    #[test]
    fn arbitrary_text_gives_a_row_with_a_word_or_a_flaw() {
        let mut rng = crate::stats::random::Stream::new(1).rng();
        for _ in 0..2000 {
            let [reply, source] = [(); 2].map(|()| crate::augment::eda::tests::arbitrary_text(&mut rng));
            assert!(cleaned(&reply, &source).map_or(true, |row| row.text.contains(char::is_alphanumeric)), "{reply:?}");
        }
    }
}
