//! Rows that a language model writes.
