//! What any module asks of the machine, and the error that says why it failed.

pub mod destination;
pub mod device;
pub mod disk;
pub mod error;
pub mod hash;
#[cfg(feature = "train")]
pub mod kept;
pub mod machine;
pub mod messages;
pub mod shell;
pub mod simd;
pub mod stop;
#[cfg(unix)]
mod tether;
pub mod threads;
