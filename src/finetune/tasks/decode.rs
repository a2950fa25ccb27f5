//! From each token's scores to an answer: the best span over all of a question's windows.

use std::ops::Range;

use super::windows::Window;
use crate::study::Answering;

/// What a model makes of one window.
#[derive(Debug, Clone, Default)]
pub struct Scored {
    /// For each token, as a start and then as an end.
    pub scores: Vec<f32>,
    /// Each expert's weight; empty for one model.
    pub gate: Vec<f64>,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Answer {
    /// Bytes of the context. Empty for "no answer".
    pub span: Range<usize>,
    /// In the window that gave it.
    pub gate: Vec<f64>,
}

/// A span's score is its start's plus its end's, less the length penalty. Ties go to the first. "No answer" scores as
/// it does in the window that believes it least.
pub fn decode(context: &str, windows: &[Window], scored: &[Scored], answering: &Answering) -> Answer {
    let (mut best, mut none) = ((f64::NEG_INFINITY, 0..0, 0), f64::INFINITY);
    for (nth, (window, Scored { scores, .. })) in windows.iter().zip(scored).enumerate() {
        let score = |start: usize, end: usize| f64::from(scores[2 * start]) + f64::from(scores[2 * end + 1]);
        none = none.min(score(window.no_answer, window.no_answer));
        for start in 0..window.bytes.len() {
            for end in start..window.bytes.len().min(start + answering.max_answer) {
                let score =
                    score(window.first + start, window.first + end) - answering.length_penalty * (end - start) as f64;
                if score > best.0 {
                    let span = window.bytes[start].start as usize..window.bytes[end].end as usize;
                    // A tokenizer may give a space a token of its own.
                    if context.get(span.clone()).is_some_and(|text| !text.trim().is_empty()) {
                        best = (score, span, nth);
                    }
                }
            }
        }
    }
    let (score, span, nth) = best;
    let text = &context[span.clone()];
    let span = span.end - text.trim_start().len()..span.start + text.trim_end().len();
    let span = if answering.no_answer == Some(true) && none > score { 0..0 } else { span };
    Answer { span, gate: scored[nth].gate.clone() }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::models::Tokens;

    const CONTEXT: &str = "Éa  B c";

    /// Each window has a summary token, a question's token, and then two of the context's three.
    fn answer(scores: [[f32; 8]; 2], answering: Answering) -> &'static str {
        let tokens = Tokens { ids: vec![0; 4], segments: vec![0; 4], truncated: false };
        let window = |bytes: [Range<u32>; 2]| Window {
            tokens: tokens.clone(),
            first: 2,
            bytes: bytes.into(),
            answer: None,
            no_answer: 0,
        };
        let scored = scores.map(|scores| Scored { scores: scores.into(), gate: Vec::new() });
        &CONTEXT[decode(CONTEXT, &[window([0..3, 4..6]), window([4..6, 7..8])], &scored, &answering).span]
    }

    #[test]
    fn the_best_valid_span_of_any_window_is_cut_from_the_context() {
        let (usual, quiet) = (Answering::default(), [0.0; 8]);
        let two_tokens = [0., 0., 9., 9., 2., 0., 0., 1.];
        assert_eq!(answer([two_tokens, quiet], usual), "Éa  B");
        assert_eq!(answer([two_tokens, [0., 0., 0., 0., 0., 0., 2., 2.]], usual), "c");
        // The best end is before the best start.
        assert_eq!(answer([[0., 0., 0., 0., 0., 5., 6., 0.], quiet], usual), "B");
        assert_eq!(answer([two_tokens, quiet], Answering { max_answer: 1, ..usual }), "Éa");
        assert_eq!(answer([two_tokens, quiet], Answering { length_penalty: 1.5, ..usual }), "Éa");
    }

    #[test]
    fn there_is_no_answer_only_if_that_is_allowed_and_every_window_says_so() {
        let (none, allowed) =
            ([5., 5., 0., 0., 1., 1., 0., 0.], Answering { no_answer: Some(true), ..Answering::default() });
        assert_eq!(answer([none, none], allowed), "");
        assert_eq!(answer([none, [0.0; 8]], allowed), "Éa");
        assert_eq!(answer([none, none], Answering::default()), "Éa");
    }
}
