//! What the library says while it works. It goes to standard error, unless a caller listens.

use std::fmt::Display;
use std::sync::{Arc, Mutex};

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

use super::threads::locked;

/// Something that the library says while it works.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub enum Message<'a> {
    /// What is being done, such as which file was read or which model was saved.
    Status(&'a str),
    /// Something that the user should know, such as that rows were skipped.
    Note(&'a str),
    /// Something that may make a result less useful.
    Warning(&'a str),
    /// How far a long piece of work has got.
    Progress {
        /// What is counted: "trials", "replies", "sentences" or "bytes".
        unit: &'a str,
        /// How many are done.
        done: u64,
        /// How many there are in all. Under rounds this is an estimate, and changes.
        total: u64,
    },
}

type Listener = Arc<dyn Fn(Message<'_>) + Send + Sync>;

static LISTENER: Mutex<Option<Listener>> = Mutex::new(None);

/// Sends all further messages of this process to `listener`, and none to standard error. It is called from any thread.
///
/// ```
/// augstudy::listen(|message| {
///     if let augstudy::Message::Warning(text) = message {
///         println!("careful: {text}");
///     }
/// });
/// ```
pub fn listen(listener: impl Fn(Message<'_>) + Send + Sync + 'static) {
    *locked(&LISTENER) = Some(Arc::new(listener));
}

fn send(message: Message<'_>) {
    let listener = locked(&LISTENER).clone();
    match (listener, message) {
        (Some(listener), _) => listener(message),
        (None, Message::Status(text)) => eprintln!("{text}"),
        (None, Message::Note(text)) => eprintln!("note: {text}"),
        (None, Message::Warning(text)) => eprintln!("warning: {text}"),
        (None, Message::Progress { .. }) => {}
    }
}

pub fn status(text: impl Display) {
    send(Message::Status(&text.to_string()));
}

pub fn note(text: impl Display) {
    send(Message::Note(&text.to_string()));
}

pub fn warn(text: impl Display) {
    send(Message::Warning(&text.to_string()));
}

/// A bar on a terminal, or messages of progress to a listener. The bar goes when this is dropped.
pub struct Meter {
    pub bar: ProgressBar,
    unit: &'static str,
}

impl Meter {
    /// `template` lays the bar out, in the language of `indicatif`.
    pub fn new(unit: &'static str, total: usize, template: &str) -> Self {
        let target =
            if locked(&LISTENER).is_some() { ProgressDrawTarget::hidden() } else { ProgressDrawTarget::stderr() };
        let bar = ProgressBar::with_draw_target(Some(total as u64), target);
        bar.set_style(ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar()));
        Self { bar, unit }
    }

    pub fn set(&self, done: u64, total: u64) {
        self.bar.set_length(total);
        self.bar.set_position(done);
        self.advance(0);
    }

    pub fn advance(&self, more: usize) {
        self.bar.inc(more as u64);
        send(Message::Progress { unit: self.unit, done: self.bar.position(), total: self.bar.length().unwrap_or(0) });
    }
}

impl Drop for Meter {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}
