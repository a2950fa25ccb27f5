//! The two arms that change no text.

use super::{Augmenter, Request, Row};
use crate::system::error::Result;

pub struct Nothing;

impl Augmenter for Nothing {
    fn rows(&self, _: &Request<'_>) -> Result<Vec<Row>> {
        Ok(Vec::new())
    }
}

/// The control: it adds the optimiser steps that any method adds, and nothing else.
pub struct Duplicate;

impl Augmenter for Duplicate {
    fn rows(&self, request: &Request<'_>) -> Result<Vec<Row>> {
        request.rewrite(|_, _| Ok("copy"))
    }
}
