//! Vectors that are slow to compute and the same in every trial, kept in memory up to a limit.

use std::borrow::Borrow;
use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Arc, Mutex};

use super::threads::locked;

/// The most numbers that are kept, which take 512 MiB.
const MOST_NUMBERS: usize = 1 << 27;

/// Once `recent` is half the limit, it takes the place of `older`. What is still in use is moved back, and the rest goes.
pub struct Kept<K>(Mutex<Shelves<K>>);

struct Shelves<K> {
    recent: HashMap<K, Arc<[f32]>>,
    numbers: usize,
    older: HashMap<K, Arc<[f32]>>,
}

impl<K> Default for Kept<K> {
    fn default() -> Self {
        Self(Mutex::new(Shelves { recent: HashMap::new(), numbers: 0, older: HashMap::new() }))
    }
}

impl<K: Hash + Eq> Kept<K> {
    pub fn get<Q: Hash + Eq + ?Sized>(&self, key: &Q) -> Option<Arc<[f32]>>
    where
        K: Borrow<Q>,
    {
        let mut shelves = locked(&self.0);
        if let Some(found) = shelves.recent.get(key) {
            return Some(Arc::clone(found));
        }
        let (key, values) = shelves.older.remove_entry(key)?;
        drop(shelves);
        Some(self.keep(key, values))
    }

    pub fn keep(&self, key: K, values: Arc<[f32]>) -> Arc<[f32]> {
        let shelves = &mut *locked(&self.0);
        if shelves.numbers > MOST_NUMBERS / 2 {
            (shelves.older, shelves.numbers) = (std::mem::take(&mut shelves.recent), 0);
        }
        shelves.numbers += values.len();
        shelves.recent.insert(key, Arc::clone(&values));
        values
    }
}
