use std::process::ExitCode;

use augstudy::Checkup;

use crate::{Outcome, answer};

/// Show the devices, and check a training step on each against the CPU
#[derive(clap::Args)]
pub struct Doctor;

impl Doctor {
    pub fn execute(self) -> Outcome {
        let checkup = Checkup::run()?;
        answer(&checkup).map(|printed| if checkup.passed() { printed } else { ExitCode::FAILURE })
    }
}
