//! Progress and time left on standard error: a bar on a terminal, and now and then a line in a log.

use std::time::{Duration, Instant};

use crate::results::Trial;
use crate::system::error::Error;
use crate::system::messages::{self, Meter};
use crate::text::prose::counted;

const LOG_INTERVAL: Duration = Duration::from_secs(10);
/// The most lines of status that stand under the bar.
const STATUS_LINES: usize = 12;

/// Where a run stands.
pub struct Outlook<'a> {
    pub done: usize,
    pub left: usize,
    /// How long one worker would take for them, at the pace of the trials so far.
    pub seconds_left: f64,
    pub status: Vec<&'a String>,
}

pub struct Progress {
    meter: Meter,
    workers: usize,
    logged: Option<Instant>,
    failures: Failures,
}

/// The trials that failed in this run.
#[derive(Default)]
pub struct Failures {
    count: usize,
    /// The key of the first, and what it said.
    first: Option<String>,
}

impl Failures {
    /// `None` if there were none.
    pub fn into_error(self) -> Option<Error> {
        let error = Error::failure(format!("the run is unfinished, because {} failed", counted(self.count, "trial")));
        Some(error.found(self.first?).help("mend the cause and run the study again; finished trials are kept"))
    }
}

/// A length of time to about two digits.
pub fn roughly(seconds: f64) -> String {
    match seconds {
        // An empty sum of costs is minus zero.
        ..=0.0 => "0 s".into(),
        ..90.0 => format!("{:.0} s", seconds.ceil()),
        ..5400.0 => format!("{:.0} min", seconds / 60.0),
        ..172_800.0 => format!("{:.1} h", seconds / 3600.0),
        _ => format!("{:.0} days", seconds / 86_400.0),
    }
}

impl Progress {
    pub fn new(name: &str, Outlook { done, left, .. }: &Outlook<'_>, is_estimate: bool, workers: usize) -> Self {
        let about = if is_estimate && *left > 0 { "about " } else { "" };
        messages::status(format_args!(
            "{name}: {about}{}, {done} done already, {workers} at a time",
            counted(done + left, "trial")
        ));
        let meter = Meter::new("trials", done + left, "{bar:30} {pos}/{len} trials{msg}");
        meter.set(*done as u64, (done + left) as u64);
        Self { meter, workers, logged: None, failures: Failures::default() }
    }

    pub fn record(&mut self, trial: &Trial) {
        if let Some(error) = &trial.error {
            self.failures.count += 1;
            self.failures.first.get_or_insert_with(|| format!("{}: {}", trial.key, error.lines().next().unwrap_or("")));
            self.meter.bar.suspend(|| messages::warn(format_args!("the trial {} failed: {error}", trial.key)));
        }
    }

    pub fn show(&mut self, Outlook { done, left, seconds_left, status }: &Outlook<'_>) {
        let mut message = format!(", about {} left", roughly(seconds_left / self.workers as f64));
        message.extend(status.iter().take(STATUS_LINES).map(|line| format!("\n  {line}")));
        self.meter.set(*done as u64, (done + left) as u64);
        if self.meter.bar.is_hidden() && self.logged.is_none_or(|logged| logged.elapsed() > LOG_INTERVAL) {
            messages::status(format_args!("{done}/{} trials{message}", done + left));
            self.logged = Some(Instant::now());
        }
        self.meter.bar.set_message(message);
    }

    pub fn finish(self) -> Failures {
        self.failures
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_time_left_has_no_sign() {
        assert_eq!([-0.0, -1e-12, 0.2, 120.0].map(roughly), ["0 s", "0 s", "1 s", "2 min"]);
    }
}
