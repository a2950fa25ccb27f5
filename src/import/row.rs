//! One row of an export, once it is read.

use super::naming::Name;
use crate::results::Trial;

/// A row of a table, as a trial whose repeat, config and seed have no numbers yet.
pub struct Row {
    pub trial: Trial,
    /// What the table calls its repeat, config and seed.
    pub names: [Name; 3],
    /// Whether its table tells the runs of one config apart, by a seed or a round.
    pub seeded: bool,
    /// Its place in its table, from 0.
    pub row: usize,
    /// Its file and line, for a message.
    pub place: String,
}
