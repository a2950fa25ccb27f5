//! A user's own program, which reads sources and writes rows as JSON Lines. Texts reach it only on its standard input.

#[cfg(unix)]
mod tether;

use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use serde::Deserialize;
use serde_json::json;

use super::augmenter::{Augmenter, Definition};
use super::request::{Request, Sink, same_label};
use crate::data::{Example, Label};
use crate::study::{MethodSettings, Search};
use crate::system::error::{Error, Result};
use crate::system::hash;

pub const DEFINITION: Definition = Definition {
    settings: &["command"],
    describe: |_| "rows from a program".into(),
    build: |settings, _| Ok(Box::new(Program::new(settings)?)),
    takes_questions: false,
    takes_any_search: true,
    ..Definition::DEFAULT
};

/// How many of the last lines of the program's standard error are shown when it fails.
const MESSAGE_LINES: usize = 12;

struct Program {
    line: String,
    folder: PathBuf,
}

#[derive(Deserialize)]
struct Reply {
    source: usize,
    text: String,
    text_b: Option<String>,
    label: Option<serde_json::Value>,
}

#[cfg(not(windows))]
fn through_shell(line: &str) -> Command {
    let mut command = Command::new("sh");
    command.args(["-c", line]);
    command
}

/// `cmd` does not understand the backslashes with which an ordinary argument's quotes are escaped. With `/S` it takes
/// everything between the outer quotes as it stands.
#[cfg(windows)]
fn through_shell(line: &str) -> Command {
    let mut command = Command::new("cmd");
    std::os::windows::process::CommandExt::raw_arg(&mut command, format!("/S /C \"{line}\""));
    command
}

/// `value` as JSON in ASCII, which reads the same in whatever code page a program expects.
fn in_ascii(value: &serde_json::Value) -> String {
    let escaped = |unit: u16| if unit < 0x80 { char::from(unit as u8).into() } else { format!("\\u{unit:04x}") };
    value.to_string().encode_utf16().map(escaped).collect()
}

impl Program {
    fn new(settings: &MethodSettings) -> Result<Self> {
        let line = settings
            .command
            .clone()
            .ok_or_else(|| Error::input("`command` is not set").help("give one, such as \"python augment.py\""))?;
        Ok(Self { line, folder: PathBuf::from(".").join(&settings.folder) })
    }

    /// Runs the program, and returns its standard output and the last lines of its standard error.
    fn run(&self, input: &str) -> Result<(String, String)> {
        let failed = |cause: &dyn std::fmt::Display| {
            Error::failure(format!("the command `{}` failed: {cause}", self.line))
                .help("fix the command and run again; finished trials are kept")
        };
        let mut command = through_shell(&self.line);
        command
            // Python would otherwise write in the system's code page on Windows.
            .env("PYTHONIOENCODING", "utf-8")
            .current_dir(&self.folder)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        #[cfg(unix)]
        let _tether = tether::Tether::tie(&mut command).map_err(|error| failed(&error))?;
        let mut child = command.spawn().map_err(|error| failed(&error))?;
        let stdin = child.stdin.take();
        let output = std::thread::scope(|scope| {
            // A failed write is ignored: a program that stops reading will exit with an error or give too few rows.
            scope.spawn(|| stdin.map(|mut stdin| stdin.write_all(input.as_bytes())));
            child.wait_with_output()
        });
        let output = output.map_err(|error| failed(&error))?;
        let said = String::from_utf8_lossy(&output.stderr);
        let lines: Vec<&str> = said.trim().lines().collect();
        let message = if lines.is_empty() {
            "no message".into()
        } else {
            lines[lines.len().saturating_sub(MESSAGE_LINES)..].join("\n    ")
        };
        if !output.status.success() {
            return Err(failed(&output.status).found(message));
        }
        Ok((String::from_utf8(output.stdout).map_err(|_| failed(&"its output is not UTF-8"))?, message))
    }
}

impl Augmenter for Program {
    fn make(&self, request: &Request<'_>, sink: Sink<'_>) -> Result<()> {
        let params: serde_json::Value =
            request.config.named().into_iter().filter(|(name, _)| !Search::is_for_training(name)).collect();
        let (mut rng, mut input) = (request.stream.child("seeds").rng(), String::new());
        for (source, (example, &count)) in
            request.sources.iter().zip(&request.counts).enumerate().filter(|(_, (_, count))| **count > 0)
        {
            let line = json!({"source": source, "text": example.text, "text_b": example.text_b, "label": request.spell(example.label),
                "count": count, "seed": rng.bits() >> 33, "params": params});
            input += &(in_ascii(&line) + "\n");
        }
        let (output, message) = self.run(&input)?;
        let mut offered = vec![Vec::new(); request.sources.len()];
        for (line, number) in
            output.trim_start_matches('\u{feff}').lines().zip(1..).filter(|(line, _)| !line.trim().is_empty())
        {
            let reply = serde_json::from_str::<Reply>(line)
                .ok()
                .filter(|reply| request.counts.get(reply.source).is_some_and(|&count| count > 0));
            let Reply { source, text, text_b, label } = reply.ok_or_else(|| {
                Error::failure(format!("line {number} of the output of `{}` is not a row", self.line))
                    .found(line.chars().take(200).collect::<String>())
                    .help("write {\"source\": N, \"text\": \"...\"} with a source that was given, and anything else to standard error")
            })?;
            let own = request.spell(request.sources[source].label);
            let stated = label.map(|label| label.as_str().map_or_else(|| label.to_string(), str::to_owned));
            if let Some(stated) = stated.filter(|stated| !own.is_empty() && !same_label(stated, &own)) {
                let cause = format!("line {number} of the output of `{}` has the label {stated:?}", self.line);
                return Err(Error::input(format!("{cause}, but its source has {own:?}"))
                    .help("a row always takes its source's label: write no rows that change it"));
            }
            offered[source].push(Example::new(text, text_b, Label::Unknown));
        }
        let rows = request.take_evenly(offered, "command");
        rows.map_err(|error| error.at(format_args!("`{}`", self.line)).found(message))?.into_iter().try_for_each(sink)
    }

    /// Covers the files that the command names, so that an edited script is noticed.
    fn digest(&self) -> String {
        let words = self.line.split_whitespace().map(|word| self.folder.join(word.trim_matches(['\'', '"'])));
        hash::digest(
            words
                .filter(|path| path.is_file() && path.extension().is_some())
                .filter_map(|path| std::fs::read(path).ok()),
        )
    }
}
