//! The two methods that change no text.

use super::augmenter::{Augmenter, Definition};
use super::request::{Request, Sink};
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
    fn make(&self, _: &Request<'_>, _: Sink<'_>) -> Result<()> {
        Ok(())
    }
}

/// The control: it adds the optimiser steps that any method adds, and nothing else.
struct Duplicate;

impl Augmenter for Duplicate {
    fn make(&self, request: &Request<'_>, sink: Sink<'_>) -> Result<()> {
        request.rewrite(sink, |_, _| Ok("copy"))
    }
}
