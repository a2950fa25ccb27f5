//! What tells slow work to end before it is done: a time limit, or the user.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use super::error::{Error, Result};

/// The default never comes due.
#[derive(Clone, Default)]
pub struct Stop {
    deadline: Option<Instant>,
    interrupt: Option<Arc<AtomicBool>>,
}

impl Stop {
    /// The `minutes` count from now.
    pub fn new(minutes: Option<f64>, interrupt: Option<Arc<AtomicBool>>) -> Self {
        let deadline =
            |minutes: f64| Instant::now().checked_add(Duration::try_from_secs_f64(60.0 * minutes.max(0.0)).ok()?);
        Self { deadline: minutes.and_then(deadline), interrupt }
    }

    /// The seconds until its limit, if it has one.
    pub fn seconds_left(&self) -> Option<f64> {
        self.deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()).as_secs_f64())
    }

    /// This stop, but due after `seconds` at the latest.
    pub fn within(&self, seconds: f64) -> Self {
        Self::new(Some(self.seconds_left().map_or(seconds, |left| left.min(seconds)) / 60.0), self.interrupt.clone())
    }

    pub fn without_limit(&self) -> Self {
        Self { deadline: None, ..self.clone() }
    }

    pub fn is_interrupted(&self) -> bool {
        self.interrupt.as_ref().is_some_and(|flag| flag.load(Ordering::Relaxed))
    }

    pub fn is_due(&self) -> bool {
        self.is_interrupted() || self.deadline.is_some_and(|deadline| Instant::now() >= deadline)
    }

    /// Gives an error, by which work is abandoned, once the run must end.
    pub fn check(&self) -> Result<()> {
        if self.is_due() { Err(Error::failure("the run was stopped").help("run it again to go on")) } else { Ok(()) }
    }
}
