//! Text as files hold it, and as messages and reports write it.

pub mod encoding;
pub mod offsets;
pub mod prose;
pub mod quoting;
pub mod segments;
pub mod spacing;
pub mod words;
