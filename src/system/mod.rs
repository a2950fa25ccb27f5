//! What any module asks of the machine, and the error that says why it failed.

pub mod destination;
pub mod device;
pub mod disk;
pub mod error;
pub mod hash;
pub mod machine;
pub mod messages;
pub mod shell;
pub mod stop;
#[cfg(unix)]
mod tether;
pub mod threads;
