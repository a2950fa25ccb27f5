//! The two methods that change no text.

use super::augmenter::{Augmenter, Definition};
use super::request::{Request, Row};
use crate::options::Classes;
use crate::system::error::Result;

pub const NONE: Definition =
    Definition { describe: |_| "no augmentation".into(), build: |_, _| Ok(Box::new(Nothing)), ..Definition::DEFAULT };

pub const DUPLICATE: Definition = Definition {
    describe: |settings| match settings.classes {
        Some(Classes::Rare) => "oversampling by unchanged copies".into(),
        _ => "unchanged copies, a control for the extra steps".into(),
    },
    build: |_, _| Ok(Box::new(Duplicate)),
    ..Definition::DEFAULT
};

struct Nothing;

impl Augmenter for Nothing {
    fn rows(&self, _: &Request<'_>) -> Result<Vec<Row>> {
        Ok(Vec::new())
    }
}

/// The control: it adds the optimiser steps that any method adds, and nothing else.
struct Duplicate;

impl Augmenter for Duplicate {
    fn rows(&self, request: &Request<'_>) -> Result<Vec<Row>> {
        request.rewrite(|_, _| Ok("copy"))
    }
}
