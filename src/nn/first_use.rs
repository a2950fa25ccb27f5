//! A GPU's kernels are set against the CPU on their first use, and the outcome is remembered.

use std::sync::Mutex;

use crate::system::error::Result;
use crate::system::messages;
use crate::system::threads::locked;

/// Whether each thing that has been checked passed.
pub struct FirstUse<K>(Mutex<Vec<(K, bool)>>);

impl<K: PartialEq> FirstUse<K> {
    pub const fn new() -> Self {
        Self(Mutex::new(Vec::new()))
    }

    /// Whether the `error` of `key` against the CPU is within `tolerance`. If not, it warns once of what happens `instead`.
    /// A full card says nothing about the kernels, so that stays an error, and the check is tried again the next time.
    pub fn passes(&self, key: K, tolerance: f64, instead: &str, error: impl FnOnce() -> Result<f64>) -> Result<bool> {
        let mut checked = locked(&self.0);
        if let Some(&(_, passed)) = checked.iter().find(|(known, _)| *known == key) {
            return Ok(passed);
        }
        let fault = match error() {
            Ok(error) if error <= tolerance => None,
            Ok(error) => Some(format!("the result differs from the CPU's by {error:.1e}")),
            Err(error) if error.is_out_of_memory() => return Err(error),
            Err(error) => Some(error.to_string()),
        };
        if let Some(fault) = &fault {
            messages::warn(format_args!("{instead}, because the card's fused kernels failed their check: {fault}"));
        }
        checked.push((key, fault.is_none()));
        Ok(fault.is_none())
    }
}

/// The length of the difference between `found` and `expected`, as a share of the length of `expected`.
pub fn relative_error(found: &[f32], expected: &[f32]) -> f64 {
    assert_eq!(found.len(), expected.len());
    let off: f64 = found.iter().zip(expected).map(|(a, b)| f64::from(a - b).powi(2)).sum();
    (off / expected.iter().map(|&value| f64::from(value).powi(2)).sum::<f64>()).sqrt()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::system::error::Error;

    #[test]
    fn a_mismatch_or_a_failure_is_remembered_but_a_full_card_is_not() {
        let checks = FirstUse::new();
        let passes = |key: u8, error| checks.passes(key, 0.05, "the CPU stands in", || error).ok();
        assert_eq!([passes(0, Err(Error::out_of_memory("the card is full"))), passes(0, Ok(0.01))], [None, Some(true)]);
        let failed = [passes(1, Ok(0.06)), passes(2, Ok(f64::NAN)), passes(3, Err(Error::failure("no kernel image")))];
        assert_eq!((failed, passes(1, Ok(0.0))), ([Some(false); 3], Some(false)));
    }
}
