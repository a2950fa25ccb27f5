//! Starts a user's command line through the system's shell. The user's texts reach it only on its standard input.

use std::path::Path;
use std::process::{Child, Command, Stdio};

use super::hash;
#[cfg(unix)]
use super::tether::Tether;

/// How many of the last lines of a command's standard error are shown when it fails.
pub const LAST_LINES: usize = 12;

/// A command that has been started, with pipes for its three streams. It ends if this process does.
pub struct Running {
    pub child: Child,
    #[cfg(unix)]
    tether: Tether,
}

impl Running {
    /// `variables` are set for the command, unless the user has set them.
    pub fn start(line: &str, folder: &Path, variables: &[(&str, String)]) -> std::io::Result<Self> {
        let mut command = through_shell(line);
        command.current_dir(Path::new(".").join(folder));
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        // Python would otherwise write in the system's code page on Windows.
        command.env("PYTHONIOENCODING", "utf-8");
        command.envs(variables.iter().filter(|(name, _)| std::env::var_os(name).is_none()).cloned());
        #[cfg(unix)]
        let tether = Tether::tie(&mut command)?;
        Ok(Self {
            child: command.spawn()?,
            #[cfg(unix)]
            tether,
        })
    }

    /// Waits for the command's end, and gives what it wrote.
    pub fn output(self) -> std::io::Result<std::process::Output> {
        self.child.wait_with_output()
    }

    /// Ends the command, and on Unix all that it has started.
    pub fn kill(&mut self) {
        #[cfg(unix)]
        self.tether.cut();
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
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
pub fn in_ascii(value: &serde_json::Value) -> String {
    let escaped = |unit: u16| if unit < 0x80 { char::from(unit as u8).into() } else { format!("\\u{unit:04x}") };
    value.to_string().encode_utf16().map(escaped).collect()
}

/// The end of what a command wrote to its standard error, laid out for an error's `found`.
pub fn last_lines(said: &str) -> String {
    let lines: Vec<&str> = said.trim().lines().collect();
    if lines.is_empty() { "no message".into() } else { lines[lines.len().saturating_sub(LAST_LINES)..].join("\n    ") }
}

/// The digest of the files that `line` names, by which an edited script is noticed.
pub fn digest_of_files(line: &str, folder: &Path) -> String {
    let words = line.split_whitespace().map(|word| folder.join(word.trim_matches(['\'', '"'])));
    let files = words.filter(|path| path.is_file() && path.extension().is_some());
    hash::digest(files.filter_map(|path| std::fs::read(path).ok()))
}
