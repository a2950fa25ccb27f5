//! What happens when a GPU runs out of memory: first fewer trials share it, and then a trial takes smaller batches.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::sync::{Condvar, Mutex, PoisonError};

use super::recipe::Recipe;
use crate::nn::Device;
use crate::system::error::Result;
use crate::system::messages;
use crate::system::threads::locked;
use crate::text::prose::counted;

/// For each GPU's number: how many trials are on it now, and how many are allowed on it at once.
static SHARING: Mutex<BTreeMap<usize, (usize, usize)>> = Mutex::new(BTreeMap::new());
static TRIAL_ENDED: Condvar = Condvar::new();

thread_local! {
    /// Whether other trials may be on the GPU beside this thread's.
    static SHARES: Cell<bool> = const { Cell::new(false) };
}

/// Counts one trial as running on the GPU of that number, until it is dropped.
struct Turn(usize);

impl Turn {
    fn wait_for(gpu: usize) -> Self {
        let is_full = |all: &mut BTreeMap<usize, (usize, usize)>| all.get(&gpu).is_some_and(|(now, most)| now >= most);
        let mut all = TRIAL_ENDED.wait_while(locked(&SHARING), is_full).unwrap_or_else(PoisonError::into_inner);
        let (now, most) = all.entry(gpu).or_insert((0, usize::MAX));
        *now += 1;
        SHARES.set(*most > 1);
        Self(gpu)
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        locked(&SHARING).entry(self.0).and_modify(|(now, _)| *now -= 1);
        SHARES.set(false);
        TRIAL_ENDED.notify_all();
    }
}

/// Runs `trial` once the device has room for it. If it runs out of memory, the GPU is allowed one trial fewer from then
/// on, and `trial` starts again.
pub fn in_turn<T>(device: Device, mut trial: impl FnMut() -> Result<T>) -> Result<T> {
    let Device::Cuda(gpu) = device else { return trial() };
    loop {
        let _turn = Turn::wait_for(gpu);
        match trial() {
            Err(error) if SHARES.get() && error.is_out_of_memory() => {
                locked(&SHARING).entry(gpu).and_modify(|(now, most)| {
                    let fewer = (*now - 1).max(1);
                    if fewer < *most {
                        *most = fewer;
                        messages::note(format_args!(
                            "{device} ran out of memory, so it now runs {} at a time",
                            counted(fewer, "trial")
                        ));
                    }
                });
            }
            outcome => return outcome,
        }
    }
}

impl Recipe {
    /// If a batch does not fit on a GPU that this trial has to itself, `train` starts again with the batch in smaller
    /// parts, whose gradients are accumulated.
    pub fn within_memory<T>(mut self, mut train: impl FnMut(&Self) -> Result<T>) -> Result<T> {
        loop {
            let part = self.training.micro_batch.unwrap_or(usize::MAX).min(self.training.batch_size);
            match train(&self) {
                Err(error) if part > 1 && !SHARES.get() && error.is_out_of_memory() => {
                    self.training.micro_batch = Some(part.div_ceil(2));
                }
                outcome => return outcome,
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Barrier;
    use std::sync::atomic::{AtomicUsize, Ordering};

    use super::*;
    use crate::study::Defaults;
    use crate::study::ModelSpec;
    use crate::system::error::Error;

    fn full<T>() -> Result<T> {
        Err(Error::out_of_memory("the card is full"))
    }

    /// The parts of a batch of 50 that a lone trial tries on a card that holds `fitting` examples.
    fn parts_tried(gpu: usize, fitting: usize) -> (Vec<usize>, bool) {
        let training =
            ModelSpec { batch_size: Some(50), ..ModelSpec::default() }.training(Defaults::default(), 100, true);
        let (recipe, mut tried) = (
            Recipe { learning_rate: 1.0, dropout: 0.0, length: crate::finetune::recipe::Length::Epochs(1), training },
            Vec::new(),
        );
        let outcome = in_turn(Device::Cuda(gpu), || {
            recipe.clone().within_memory(|recipe| {
                tried.push(recipe.training.micro_batch.unwrap_or(50));
                if tried[tried.len() - 1] > fitting { full() } else { Ok(()) }
            })
        });
        (tried, outcome.is_ok())
    }

    #[test]
    fn a_batch_is_halved_only_once_the_trial_has_the_card_to_itself() {
        assert_eq!(parts_tried(100, 20), (vec![50, 50, 25, 13], true));
        assert_eq!(parts_tried(101, 0), (vec![50, 50, 25, 13, 7, 4, 2, 1], false));
    }

    #[test]
    fn a_crowded_card_takes_fewer_trials_and_finishes_them_all() {
        let (on_card, together) = (AtomicUsize::new(0), Barrier::new(4));
        let trial = |_| {
            let mut first_try = true;
            in_turn(Device::Cuda(102), || {
                let fits = on_card.fetch_add(1, Ordering::SeqCst) < 2;
                if std::mem::take(&mut first_try) {
                    together.wait();
                }
                on_card.fetch_sub(1, Ordering::SeqCst);
                if fits { Ok(()) } else { full() }
            })
        };
        assert_eq!(crate::system::threads::each(0..4, trial).unwrap().len(), 4);
        assert!(matches!(locked(&SHARING)[&102], (0, 1..=3)));
    }
}
