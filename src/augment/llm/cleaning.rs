//! Takes the row out of a model's reply, or says why the reply has none.
//!
//! Only a wrapping that is plainly no part of the text is removed. What is left must have the form of its source: no
//! more lines, and no markup that the source lacks. Anything else is dropped whole, because cutting a reply short can
//! turn its meaning round. A rule is skipped where the source itself looks like what the rule is for.

use std::sync::LazyLock;

use regex::Regex;

use super::generator::{Ending, Reply};
use crate::text::spacing::{self, lower_case_words};

/// Why a reply gives no row.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Flaw {
    Empty,
    CutOff,
    BrokenOff,
    Refusal,
    ExtraLines,
    Markup,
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
            Self::BrokenOff => "not said by the server to be complete",
            Self::Refusal => "refused",
            Self::ExtraLines => "with more lines than the source",
            Self::Markup => "with JSON, Markdown, a heading or a model's markers",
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
    /// It knows only English.
    refusal: Regex,
    /// What may stand before or around the text, in the order in which it is removed.
    wrappings: [Regex; 4],
    /// Such as `<|end|>`, `</s>` and `[THINK]`.
    marker: Regex,
    /// The signs that a reply is more than one plain text.
    structures: [Regex; 3],
}

static PATTERNS: LazyLock<Patterns> = LazyLock::new(|| {
    let pattern = |source: &str| Regex::new(source).expect("a valid pattern");
    Patterns {
        reasoning: pattern(r"(?is)^.*(?:</|\[/)(?:think|thinking|reasoning)[>\]]"),
        refusal: pattern(
            r"(?ix)^(?: as\ an\ ai\b
            | (?:(?:i['’]m\ sorry|i\ am\ sorry|sorry|i\ apologi[sz]e|unfortunately)[,.]?\ (?:but\ )?)?
              i(?:\ can['’]?t|\ cannot|\ won['’]t|\ will\ not|(?:\ am|['’]m)\ (?:unable|not\ able)\ to)
              \ (?:help(?:\ with|\ you|\.|$)|assist|fulfil|comply|provide|create|generate|paraphrase|write|do\ that))",
        ),
        wrappings: [
            // A line that ends in a colon introduces the text.
            pattern(r"^[^\n]{0,150}[:：]\** *\n"),
            pattern(r"(?s)^```\w*\n(?<kept>.*)\n```$"),
            pattern(r"^(?:1[.)]|[-*•]) "),
            // The words of our own prompts, said back.
            pattern(r"(?i)^(?:\**label:[^\n]*\n)?\**(?:new |second )*(?:paraphrase|text)\**:\**"),
        ],
        marker: pattern(r"<[^\s<>\d][^\s<>]*>|\[/?[A-Z_]{3,}\]"),
        structures: [pattern(r"(?m)^(?:[\[{>]|#+ )"), pattern(r"\*\*|```"), pattern(r":(?:\s|$)|：")],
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

fn lines(text: &str) -> usize {
    text.lines().filter(|line| !line.trim().is_empty()).count()
}

/// `source` is the text that the reply is to stand in for.
pub fn clean(reply: &Reply, source: &str) -> Result<Cleaned, Flaw> {
    match reply.ending {
        Ending::Finished => {}
        Ending::CutOff => return Err(Flaw::CutOff),
        Ending::Empty => return Err(Flaw::Empty),
        Ending::BrokenOff => return Err(Flaw::BrokenOff),
        Ending::Refused => return Err(Flaw::Refusal),
        Ending::PromptTooLong => return Err(Flaw::PromptTooLong),
    }
    let (patterns, whole) = (&*PATTERNS, reply.text.trim().replace("\r\n", "\n"));
    let remove = |text: String, pattern: &Regex| match pattern.is_match(source) {
        true => text,
        false => pattern.replace(&text, "$kept").trim().to_owned(),
    };
    let text = remove(whole.clone(), &patterns.reasoning);
    let is_new = |text: &str, pattern: &Regex| pattern.is_match(text) && !pattern.is_match(source);
    if is_new(&text, &patterns.refusal) {
        return Err(Flaw::Refusal);
    }
    let mut text = patterns.wrappings.iter().fold(text, remove);
    while let Some(inner) = unquoted(&text).filter(|_| unquoted(source).is_none()) {
        text = inner.to_owned();
    }
    let was_trimmed = !text.split_whitespace().eq(whole.split_whitespace());
    if !text.contains(char::is_alphanumeric) {
        return Err(Flaw::Empty);
    }
    if patterns.marker.find_iter(&text).any(|marker| !source.contains(marker.as_str()))
        || patterns.structures.iter().any(|pattern| is_new(&text, pattern))
    {
        return Err(Flaw::Markup);
    }
    if lines(&text) > lines(source) {
        return Err(Flaw::ExtraLines);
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
            "好的，以下是改写后的句子：\r\n\r\nA fine movie.",
            "**Paraphrase:** A fine movie.",
            "Label: positive\nNew text: “A fine movie.”",
            "One way to say it:\n1. **\"A fine movie.\"**",
            "<think>\nThey want: a paraphrase.\n</think>\n\nA fine movie.",
            "[THINK]They want a paraphrase.[/THINK]A fine movie.",
            "The opening tag was in the prompt.</think>A fine movie.",
            "```text\nA fine movie.\n```",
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
            ("Here is the thing: it was good.", "My verdict: good."),
            ("At 9:30 it was good <3", SOURCE),
            ("<user> liked it.", "<user> found it good."),
            ("It began well.\n\nIt ended badly.", "A good start.\nA poor end."),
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
            ("Here is a paraphrase:", Flaw::Markup),
            ("<think>Hm.</think>", Flaw::Empty),
            ("<think>The user wants", Flaw::Markup),
            ("<|channel|>analysis<|message|>Reword it.<|end|><|channel|>final<|message|>A fine movie.", Flaw::Markup),
            ("A fine movie.<|im_end|>", Flaw::Markup),
            ("```json\n{\"text\": \"A fine movie.\"}\n```", Flaw::Markup),
            ("Two options:\n\n**Option 1:**\n\n> A fine movie.\n\n**Option 2:**\n\n> A nice one.", Flaw::Markup),
            ("Voici une reformulation : un bon film.", Flaw::Markup),
            ("The acting was fine all through.\n\nBut the plot ruined it.", Flaw::ExtraLines),
            ("- A fine movie.\n- A nice one.", Flaw::ExtraLines),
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
