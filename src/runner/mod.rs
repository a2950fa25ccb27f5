//! Carries a study out: prepares its data and models, and runs the trials that its protocol asks for.
//!
//! `prepare` loads the study, and `session` joins it to its protocol and its `trainer`. `queue` then hands jobs to
//! workers. The commands are in `run`, `plan`, `slurm`, `predict` and `doctor`.

mod boba;
mod card;
mod cells;
mod cgroup;
mod checkpoint;
mod commands;
mod data;
mod devices;
mod doctor;
mod encoded;
mod extras;
mod final_model;
mod machine;
mod model_folder;
mod plan;
mod predict;
mod prepare;
mod progress;
mod queue;
mod run;
mod saved;
mod session;
mod slurm;
mod texts;
mod trainer;
mod trial;
mod tunings;
mod worker;

pub use doctor::Checkup;
pub use plan::Plan;
