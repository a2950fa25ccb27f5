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

/// It holds the watching shell, until it is cut.
pub struct Tether(Option<Child>);

impl Tether {
    /// Ties `command`, which is yet to be started, to this process for as long as the tether lives.
    pub fn tie(command: &mut Command) -> io::Result<Self> {
        let mut watcher = Command::new("sh");
        watcher.args(["-c", WATCH]).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        let watcher = watcher.process_group(0).spawn()?;
        command.process_group(watcher.id().cast_signed());
        Ok(Self(Some(watcher)))
    }

    /// Ends the command's whole group, as the end of this process would.
    pub fn cut(&mut self) {
        // Waiting closes the watcher's pipe, and lasts for the two seconds that the group is given.
        self.0.take().map(|mut watcher| std::thread::spawn(move || watcher.wait()));
    }
}

/// Only the watcher is ended, so a server that the command has left for its next call stays.
impl Drop for Tether {
    fn drop(&mut self) {
        self.0.iter_mut().for_each(|watcher| _ = watcher.kill().and_then(|()| watcher.wait()));
    }
}
