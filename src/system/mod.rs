//! What any module asks of the machine, and the error that says why it failed.

pub mod destination;
pub mod disk;
pub mod error;
pub mod hash;
pub mod stop;
pub mod threads;
