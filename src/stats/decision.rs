//! What to do about an arm, given an interval for its gain.

use serde::Serialize;

/// Whether an arm is worth using.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Decision {
    /// The gain is above zero, and may be as large as the margin.
    Use,
    /// The gain is below the margin. It may be real, but it is too small to be worth having.
    Skip,
    Undecided,
}

impl Decision {
    /// `interval` is for a gain, so higher is better. One that is narrower than `margin` is never undecided.
    pub fn of(interval: Option<[f64; 2]>, margin: f64) -> Self {
        match interval {
            Some([_, high]) if high < margin => Self::Skip,
            Some([low, _]) if low > 0.0 => Self::Use,
            _ => Self::Undecided,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Use => "use",
            Self::Skip => "skip",
            Self::Undecided => "undecided",
        }
    }
}
