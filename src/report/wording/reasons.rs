//! Why a comparison cannot be judged, in words.

use crate::analysis::{Floor, Reason};
use crate::report::number::points;
use crate::stats::sequence::MIN_ROUNDS;
use crate::text::prose::count;

/// The start of a sentence.
pub fn learnt_nothing(Floor { score, is_commonest_class }: Floor) -> String {
    let rival = if is_commonest_class { "always predicting the commonest class" } else { "one that ignores its input" };
    format!("the model does no better than {rival}, which scores {}", points(score))
}

pub fn sentence(reason: Reason) -> String {
    match reason {
        Reason::LearntNothing(floor) => format!("Nothing was learnt: {}.", learnt_nothing(floor)),
        Reason::FewRows { added, asked } => {
            format!(
                "The arm added only {} of its {} rows, so its method has hardly been tried.",
                count(added),
                count(asked)
            )
        }
        Reason::TooFewRounds => format!("Too few rounds to say: an interval needs {MIN_ROUNDS}."),
    }
}

/// For a cell of a table.
pub fn in_brief(reason: Reason) -> &'static str {
    match reason {
        Reason::LearntNothing(_) => "learnt nothing",
        Reason::FewRows { .. } => "too few rows",
        Reason::TooFewRounds => "too few rounds",
    }
}
