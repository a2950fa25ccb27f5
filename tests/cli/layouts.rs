//! The layouts in which other tools export data.
