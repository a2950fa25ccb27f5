//! A question and its context as the inputs of a model, each with a part of the context.

use std::ops::Range;

use crate::data::Example;
use crate::models::{Pairs, Pieces, Tokens};
use crate::system::error::{Error, Result};

/// The most tokens that are kept of a question.
const QUESTION: usize = 64;

#[derive(Debug, Clone)]
pub struct Window {
    pub tokens: Tokens,
    /// The place of the context's first token, and the context's bytes for each of its tokens here.
    pub first: usize,
    pub bytes: Vec<Range<u32>>,
    /// The places of the answer's first and last tokens, if the window holds all of it.
    pub answer: Option<(usize, usize)>,
    pub no_answer: usize,
}

/// Which of `count` tokens each window has. Every token is in one at least.
fn slide(count: usize, width: usize, overlap: usize) -> impl Iterator<Item = Range<usize>> {
    let step = width - overlap.min(width / 2);
    (0..=count.saturating_sub(width).div_ceil(step)).map(move |nth| nth * step..(nth * step + width).min(count))
}

/// Each example's windows.
pub fn windows<'a>(
    pairs: &Pairs,
    examples: impl IntoIterator<Item = &'a Example>,
    overlap: usize,
) -> Result<Vec<Vec<Window>>> {
    if pairs.room() < 4 {
        return Err(Error::input("max_length leaves no room for a question and its context").help("raise it"));
    }
    let (mut all, mut context, mut pieces) = (Vec::new(), "", Pieces { ids: Vec::new(), bytes: Vec::new() });
    for example in examples {
        if example.context() != context {
            (context, pieces) = (example.context(), pairs.pieces(example.context())?);
        }
        let mut question = pairs.pieces(example.text.trim())?.ids;
        question.truncate(QUESTION.min(pairs.room() / 2));
        let answer = example.gold().spans.first().and_then(|span| {
            let within = |bytes: &Range<usize>| bytes.start < span.end && span.start < bytes.end;
            pieces.bytes.iter().position(within).zip(pieces.bytes.iter().rposition(within))
        });
        let window = |part: Range<usize>| {
            let (tokens, first) = pairs.join(&question, &pieces.ids[part.clone()]);
            let held = answer.filter(|(start, end)| part.contains(start) && part.contains(end));
            Window {
                answer: held.map(|(start, end)| (first + start - part.start, first + end - part.start)),
                bytes: pieces.bytes[part].iter().map(|bytes| bytes.start as u32..bytes.end as u32).collect(),
                no_answer: pairs.no_answer(&tokens),
                tokens,
                first,
            }
        };
        all.push(slide(pieces.ids.len(), pairs.room() - question.len(), overlap).map(window).collect());
    }
    Ok(all)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::Label;
    use crate::data::questions::Gold;
    use crate::models::{Pretrained, Reading};

    #[test]
    fn every_token_is_in_a_window_and_no_window_is_idle() {
        for (count, width, overlap) in
            (0..40).flat_map(|count| (1..9).flat_map(move |width| (0..9).map(move |overlap| (count, width, overlap))))
        {
            let parts: Vec<_> = slide(count, width, overlap).collect();
            assert_eq!((parts[0].start, parts[parts.len() - 1].end), (0, count));
            assert!(
                parts
                    .windows(2)
                    .all(|pair| pair[0].end - pair[1].start == overlap.min(width / 2) && pair[0].end < pair[1].end)
            );
        }
    }

    #[test]
    fn only_a_window_that_holds_the_whole_answer_is_labelled_with_it() {
        let context =
            "The café was thin, and the acting was no better than the plot. We liked the music more than the story.";
        let start = context.find("no better").unwrap();
        let span = start..start + "no better than".len();
        let gold = Some(Box::new(Gold { spans: vec![span.clone()], ..Gold::default() }));
        let example = Example { gold, ..Example::new("a?".into(), Some(context.into()), Label::Unknown) };
        for family in ["bert", "roberta", "xlm-roberta", "distilbert", "xlnet"] {
            let folder = format!("{}/tests/reference/models/{family}", env!("CARGO_MANIFEST_DIR"));
            let (mut whole, mut cut) = (0, 0);
            for length in 14..40 {
                let model =
                    Pretrained::load(&folder, Reading { max_length: Some(length), ..Reading::default() }).unwrap();
                for window in windows(&model.pairs().unwrap(), [&example], 8).unwrap().concat() {
                    let text = |from: usize, to: usize| {
                        context[window.bytes[from].start as usize..window.bytes[to].end as usize].trim()
                    };
                    let all = text(0, window.bytes.len() - 1);
                    assert!(window.tokens.ids.len() <= length);
                    // SentencePiece's mark for the start of a word may be the answer's first token, and be cut off.
                    let is_whole = all.contains("no better than");
                    assert!(
                        window.answer.is_some() == is_whole || is_whole && all.starts_with("no "),
                        "{family}: {all}"
                    );
                    if let Some((start, end)) = window.answer {
                        assert_eq!(text(start - window.first, end - window.first), "no better than");
                        whole += 1;
                    } else {
                        cut += usize::from(all.contains("better"));
                    }
                }
            }
            assert!(whole > 0 && cut > 0, "{family}");
        }
    }
}
