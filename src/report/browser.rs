//! The error browser: a page of the examples that a model gets wrong.

use serde::Serialize;

use super::number::fixed;
use crate::analysis::answers::{Case, CaseText};
use crate::stats::squad::Kind;

/// The characters of a context that are shown on each side of a marked span.
const AROUND: usize = 160;

/// A wrong answer, as the page of errors shows it.
#[derive(Serialize)]
pub struct Wrong {
    id: String,
    domain: String,
    kind: &'static str,
    word: String,
    question: String,
    gold: String,
    predicted: String,
    f1: String,
    context: Vec<Stretch>,
}

/// Characters of a context that are marked alike.
#[derive(Serialize)]
struct Stretch {
    text: String,
    gold: bool,
    predicted: bool,
}

impl Wrong {
    pub fn of(case: &Case) -> Option<Self> {
        let CaseText { question, context, predicted } = case.text.as_ref().filter(|_| case.kind() != Kind::Exact)?;
        let letters: Vec<char> = context.chars().collect();
        let is_nearest = |span: &&[usize; 2]| {
            letters.get(span[0]..span[1]).is_some_and(|own| own.iter().copied().eq(case.gold().chars()))
        };
        let gold = question.spans.iter().find(is_nearest).or(question.spans.first()).copied().unwrap_or_default();
        let spans = [gold, case.answered.span];
        let is_shown = |at: usize| {
            spans.iter().any(|[start, end]| {
                (start < end || spans == [[0; 2]; 2]) && start.saturating_sub(AROUND) <= at && at < end + AROUND
            })
        };
        let look = |at: usize| is_shown(at).then(|| spans.map(|[start, end]| (start..end).contains(&at)));
        let looks: Vec<_> = letters.iter().enumerate().map(|(at, &letter)| (look(at), letter)).collect();
        let stretch = |run: &[(Option<[bool; 2]>, char)]| {
            let [gold, predicted] = run[0].0.unwrap_or_default();
            let text = run[0].0.map_or(" … ".into(), |_| run.iter().map(|(_, letter)| letter).collect());
            Stretch { text, gold, predicted }
        };
        Some(Self {
            id: question.id.clone(),
            domain: case.domain.clone(),
            kind: case.kind().name(),
            word: case.word.clone(),
            question: question.question.clone(),
            gold: case.gold().into(),
            predicted: predicted.clone(),
            f1: fixed(case.f1(), 0),
            context: looks.chunk_by(|a, b| a.0 == b.0).map(stretch).collect(),
        })
    }
}
