//! Whether a dataset's classes are uneven, which changes the defaults of a study under rounds.

use super::dataset::{Dataset, MAIN};
use super::example::Label;
use crate::options::TaskKind;

/// Classes are uneven if the largest has at least so many times the examples of the smallest.
const UNEVEN: usize = 3;

impl Dataset {
    /// The sizes of the smallest class and of the largest, if the classes are uneven. Validation and test files have no
    /// say, since those are often balanced on purpose.
    pub fn uneven_classes(&self) -> Option<[usize; 2]> {
        let mut sizes = vec![0; self.classes.len()];
        for example in self.examples[self.set(MAIN)].iter().filter(|_| self.task == TaskKind::Classification) {
            if let Label::Class(class) = example.label {
                sizes[class as usize] += 1;
            }
        }
        let present = || sizes.iter().copied().filter(|&size| size > 0);
        Some([present().min()?, present().max()?]).filter(|[smallest, largest]| *largest >= UNEVEN * smallest)
    }
}
