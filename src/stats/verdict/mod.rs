//! An interval for the difference between two arms' expected SELECTBEST test scores, and the verdict that follows.
//!
//! Each source of chance gives a variance component `v`. The interval is `difference ± t sqrt(sum v)`, where `t` is
//! Student's, with Satterthwaite's (1946) degrees of freedom. A few seeds or repeats can agree by chance, which would
//! overstate those degrees of freedom. So the interval is never narrower than that of the seeds or the repeats alone.
//! `docs/statistics.md` gives the simulated error rates.

mod component;
mod distribution;
mod effect;
mod examples;
mod failures;
mod run;
mod search;
mod seeds;
#[cfg(test)]
mod simulation;
#[cfg(test)]
mod tests;

pub use component::Source;
pub use effect::{Effect, Verdict};
pub use run::{Run, Scores};
