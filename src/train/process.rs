//! A user's program that stays alive, and answers each line that it is sent with a line.
//!
//! A thread serves each of its three streams, so a program that stops reading or writing cannot hold the study up.

use std::collections::VecDeque;
use std::io::{BufRead, BufReader, Read, Write};
use std::path::Path;
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use crate::system::error::{Error, Result};
use crate::system::shell::{Running, last_lines};
use crate::system::stop::Stop;
use crate::system::threads::locked;

/// How often a wait looks at the clock and at the run's stop.
const GLANCE: Duration = Duration::from_millis(20);
/// How long a program has to end by itself, or to finish its last words.
const GRACE: Duration = Duration::from_secs(2);
/// How many bytes of its standard error are kept.
const KEPT_BYTES: usize = 4000;

pub struct Process {
    running: Running,
    /// Dropping this closes the program's standard input.
    requests: Option<Sender<String>>,
    answers: Receiver<Vec<u8>>,
    /// The end of its standard error, and when it last wrote there. The thread that reads it holds a clone until then.
    said: Arc<Mutex<(VecDeque<u8>, Instant)>>,
}

impl Process {
    pub fn start(line: &str, folder: &Path, variables: &[(&str, String)]) -> Result<Self> {
        let mut running = Running::start(line, folder, variables).map_err(|error| {
            Error::failure(format!("it cannot be started: {error}")).help("check the command and its folder")
        })?;
        let (child, said) = (&mut running.child, Arc::new(Mutex::new((VecDeque::new(), Instant::now()))));
        let piped = "all three streams are pipes";
        let (mut input, output) = (child.stdin.take().expect(piped), child.stdout.take().expect(piped));
        let (mut errors, heard) = (child.stderr.take().expect(piped), Arc::clone(&said));
        let ((requests, unsent), (received, answers)) = (channel::<String>(), channel());

        std::thread::spawn(move || unsent.iter().try_for_each(|request| input.write_all(request.as_bytes())));
        std::thread::spawn(move || {
            let lines = BufReader::new(output).split(b'\n').map_while(std::io::Result::ok);
            lines.filter(|line| !line.trim_ascii().is_empty()).try_for_each(|line| received.send(line))
        });
        std::thread::spawn(move || {
            let mut block = [0; 4096];
            while let Ok(length @ 1..) = errors.read(&mut block) {
                let (bytes, moment) = &mut *locked(&heard);
                bytes.extend(&block[..length]);
                bytes.drain(..bytes.len().saturating_sub(KEPT_BYTES));
                *moment = Instant::now();
            }
        });
        Ok(Self { running, requests: Some(requests), answers, said })
    }

    /// A line that the program wrote although nothing was asked of it.
    pub fn unasked_line(&self) -> Option<Vec<u8>> {
        self.answers.try_recv().ok()
    }

    /// Sends `request` and waits for the answer. It is an error if the program ends, or is silent on both its streams
    /// for `patience`.
    pub fn ask(&mut self, request: String, patience: Duration, stop: &Stop) -> Result<Vec<u8>> {
        // If the program has gone, its output has ended too, and that is noticed below.
        let _ = self.requests.as_ref().map(|requests| requests.send(request + "\n"));
        locked(&self.said).1 = Instant::now();
        loop {
            match self.answers.recv_timeout(GLANCE) {
                Ok(answer) => return Ok(answer),
                Err(RecvTimeoutError::Disconnected) => {
                    let status = self.wait().map_or("it closed its output".into(), |status| status.to_string());
                    return Err(Error::failure(format!("it ended without an answer ({status})"))
                        .help("mend it, so that it answers each line that it reads until its input ends"));
                }
                Err(RecvTimeoutError::Timeout) if locked(&self.said).1.elapsed() > patience => {
                    return Err(Error::failure(format!("it has been silent for {} seconds", patience.as_secs_f64())).help(
                        "answer each line as soon as it is read, and flush the answer. If a trial takes longer, write \
                         progress to standard error, or raise `timeout` under [[model]]",
                    ));
                }
                Err(RecvTimeoutError::Timeout) => stop.check()?,
            }
        }
    }

    /// Closes the program's input, and gives its status if it then ends by itself.
    fn wait(&mut self) -> Option<std::process::ExitStatus> {
        self.requests = None;
        let (started, mut status) = (Instant::now(), None);
        while (status.is_none() || Arc::strong_count(&self.said) > 1) && started.elapsed() < GRACE {
            std::thread::sleep(Duration::from_millis(2));
            status = self.running.child.try_wait().ok().flatten();
        }
        status
    }

    /// Ends the program at once, and gives the last lines of its standard error.
    pub fn kill(mut self) -> String {
        self.running.kill();
        self.wait();
        last_lines(&String::from_utf8_lossy(locked(&self.said).0.make_contiguous()))
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if self.wait().is_none() {
            self.running.kill();
        }
    }
}
