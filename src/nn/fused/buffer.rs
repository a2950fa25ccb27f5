//! Scratch memory that goes back to its thread's pool, so that a training step does not fault in fresh pages.

use std::cell::RefCell;
use std::ops::{Deref, DerefMut};

/// Floats in a cache line. A buffer starts on one, so that no vector load straddles two.
const LINE: usize = 16;

thread_local! {
    /// Free memory, shortest first.
    static POOL: RefCell<Vec<Vec<f32>>> = const { RefCell::new(Vec::new()) };
}

#[derive(Default)]
pub struct Buffer {
    memory: Vec<f32>,
    start: usize,
    len: usize,
}

impl Buffer {
    /// A buffer that still holds its last user's values. Every element must be written before it is read.
    pub fn stale(len: usize) -> Self {
        if len == 0 {
            return Self::default();
        }
        let needed = len + LINE;
        let memory = POOL.with_borrow_mut(|pool| {
            let first_fit = pool.partition_point(|memory| memory.len() < needed);
            if pool.get(first_fit).is_some_and(|memory| memory.len() <= 2 * needed) {
                return pool.remove(first_fit);
            }
            // Batches vary in size. Dropping a buffer that is slightly too small, in exchange for the new one, keeps
            // the pool no larger than the largest batch needs.
            if first_fit > 0 && pool[first_fit - 1].len() > needed / 2 {
                pool.remove(first_fit - 1);
            }
            vec![0.0; needed + needed / 8]
        });
        let start = memory.as_ptr().align_offset(LINE * size_of::<f32>()) % LINE;
        Self { memory, start, len }
    }

    pub fn zeros(len: usize) -> Self {
        let mut buffer = Self::stale(len);
        buffer.fill(0.0);
        buffer
    }

    pub fn copy_of(data: &[f32]) -> Self {
        let mut buffer = Self::stale(data.len());
        buffer.copy_from_slice(data);
        buffer
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        let memory = std::mem::take(&mut self.memory);
        if !memory.is_empty() {
            // The pool is gone only while its thread ends, and then the memory is simply freed.
            let _ = POOL.try_with(|pool| {
                let mut pool = pool.borrow_mut();
                let place = pool.partition_point(|other| other.len() < memory.len());
                pool.insert(place, memory);
            });
        }
    }
}

impl Deref for Buffer {
    type Target = [f32];

    #[inline(always)]
    fn deref(&self) -> &[f32] {
        &self.memory[self.start..self.start + self.len]
    }
}

impl DerefMut for Buffer {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [f32] {
        &mut self.memory[self.start..self.start + self.len]
    }
}
