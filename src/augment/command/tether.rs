//! Ends a command, and all that it has started, when this process ends first.
//!
//! The command runs in a process group that a small shell leads. That shell waits on a pipe, which the system closes
//! however this process ends, even by SIGKILL. So no signal handler is needed, and a program that uses this library
//! keeps its own.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

/// The process id 0 means the shell's whole group. A command has two seconds to end by itself.
const WATCH: &str = "trap '' HUP TERM; read -r _; kill -s TERM 0; sleep 2; kill -s KILL 0";

pub struct Tether(Child);

impl Tether {
    /// Ties `command`, which is yet to be started, to this process for as long as the tether lives.
    pub fn tie(command: &mut Command) -> io::Result<Self> {
        let mut watcher = Command::new("sh");
        watcher.args(["-c", WATCH]).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        let tether = Self(watcher.process_group(0).spawn()?);
        command.process_group(tether.0.id().cast_signed());
        Ok(tether)
    }
}

/// Only the watcher is ended, so a server that the command has left for its next call stays.
impl Drop for Tether {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}
