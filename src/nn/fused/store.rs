//! One trial's weights, gradients and moments, and the in-place optimiser step.
//!
//! A table holds only the rows that have had a gradient. That is exact: until its first gradient a row's moments are
//! zero, so Adam does not move it, and weight decay scales all such rows by one number.

use std::mem::MaybeUninit;
use std::ops::{Index, IndexMut};
use std::sync::Arc;

use candle_core::{Device, Tensor};

use super::cores::{PART, share};
use super::view::View;
use crate::nn::optimiser::{BETA_1, BETA_2, CLIP_EPSILON, EPSILON};
use crate::nn::{NO_ROW, Param, Parameters, Role, Snapshot, Update};
use crate::stats::random::Stream;
use crate::system::error::{Error, Result};
use crate::system::simd::{dot, vectorised};

pub struct Store(Vec<Slot>);

pub struct Slot {
    role: Role,
    cols: usize,
    /// The starting values, shared with other trials.
    start: Arc<Vec<f32>>,
    /// This trial's values, which are empty until the first gradient. For a table they are only the rows in `places`.
    own: Vec<f32>,
    gradient: Vec<f32>,
    moments: [Vec<f32>; 2],
    /// For each row of a table, its place in `own`, or `NO_ROW`.
    places: Vec<u32>,
    /// The factor by which weight decay has so far shrunk the rows that are still read from `start`.
    decayed: f32,
    /// Whether it has had a gradient since the last step.
    has_gradient: bool,
}

impl Store {
    pub fn new(parameters: &Parameters, stream: &Stream) -> Self {
        let slots = parameters.iter().map(|(_, spec)| Slot {
            role: spec.role,
            cols: spec.cols(),
            start: spec.start(stream),
            own: Vec::new(),
            gradient: Vec::new(),
            moments: [Vec::new(), Vec::new()],
            places: if spec.role == Role::Table { vec![NO_ROW; spec.shape[0]] } else { Vec::new() },
            decayed: 1.0,
            has_gradient: false,
        });
        Self(slots.collect())
    }

    pub fn step(&mut self, update: &Update) {
        let scale = update.clip.map_or(1.0, |limit| (limit / (self.gradient_norm() + CLIP_EPSILON)).min(1.0));
        for slot in self.0.iter_mut().filter(|slot| slot.has_gradient) {
            slot.step(update, scale as f32);
            slot.has_gradient = false;
        }
    }

    fn gradient_norm(&self) -> f64 {
        const BLOCK: usize = 4096;
        let mut blocks: Vec<(&[f32], f32)> =
            self.0.iter().flat_map(|slot| slot.gradient.chunks(BLOCK)).map(|block| (block, 0.0)).collect();
        share(blocks.chunks_mut(PART / BLOCK), |blocks| {
            vectorised!(for (block, squares) in blocks {
                *squares = dot(block, block);
            });
        });
        blocks.iter().map(|&(_, squares)| f64::from(squares)).sum::<f64>().sqrt()
    }

    pub fn snapshot(&self) -> Result<Snapshot> {
        let mut snapshot = Snapshot::new();
        for (index, slot) in self.0.iter().enumerate().filter(|(_, slot)| !slot.own.is_empty()) {
            let numbers = [&[slot.decayed], &slot.own[..], &slot.moments[0], &slot.moments[1]].concat();
            snapshot.insert(format!("numbers.{index}"), Tensor::new(numbers, &Device::Cpu)?);
            if slot.role == Role::Table {
                snapshot.insert(format!("places.{index}"), Tensor::new(&slot.places[..], &Device::Cpu)?);
            }
        }
        Ok(snapshot)
    }

    pub fn restore(&mut self, snapshot: &Snapshot) -> Result<()> {
        for (index, slot) in self.0.iter_mut().enumerate() {
            let Some(numbers) = snapshot.get(&format!("numbers.{index}")) else { continue };
            let numbers: Vec<f32> = numbers.to_vec1()?;
            let places = snapshot.get(&format!("places.{index}")).map(Tensor::to_vec1).transpose()?.unwrap_or_default();
            let held = places.iter().filter(|&&place| place != NO_ROW).count();
            let len = if slot.role == Role::Table { held * slot.cols } else { slot.start.len() };
            if numbers.len() != 1 + 3 * len || places.len() != slot.places.len() {
                return Err(Error::failure("the snapshot is of another model"));
            }
            let part = |nth: usize| numbers[1 + nth * len..][..len].to_vec();
            (slot.decayed, slot.own, slot.moments) = (numbers[0], part(0), [part(1), part(2)]);
            (slot.places, slot.gradient) = (places, vec![0.0; len]);
        }
        Ok(())
    }
}

impl Slot {
    pub fn cols(&self) -> usize {
        self.cols
    }

    /// The values of a parameter that is not a table.
    pub fn values(&self) -> &[f32] {
        if self.own.is_empty() { &self.start } else { &self.own }
    }

    pub fn matrix(&self) -> View<'_> {
        View::new(self.values(), self.cols)
    }

    /// The gradient of a parameter that is not a table.
    pub fn gradient(&mut self) -> &mut [f32] {
        self.has_gradient = true;
        if self.own.is_empty() {
            (self.own, self.gradient) = (zeros(self.start.len()), zeros(self.start.len()));
            share(self.own.chunks_mut(PART).zip(self.start.chunks(PART)), |(own, start)| own.copy_from_slice(start));
        }
        &mut self.gradient
    }

    /// A table's row, and the factor to apply to it.
    #[inline(always)]
    pub fn row(&self, row: u32) -> (&[f32], f32) {
        match self.places[row as usize] {
            NO_ROW => (&self.start[row as usize * self.cols..][..self.cols], self.decayed),
            place => (&self.own[place as usize * self.cols..][..self.cols], 1.0),
        }
    }

    pub fn row_gradient(&mut self, row: u32) -> &mut [f32] {
        self.has_gradient = true;
        let place = &mut self.places[row as usize];
        if *place == NO_ROW {
            *place = (self.own.len() / self.cols) as u32;
            self.own.extend(self.start[row as usize * self.cols..][..self.cols].iter().map(|x| x * self.decayed));
            self.gradient.resize(self.own.len(), 0.0);
        }
        &mut self.gradient[*place as usize * self.cols..][..self.cols]
    }

    pub fn dense_values(&self) -> Vec<f32> {
        if self.role != Role::Table {
            return self.values().to_vec();
        }
        let rows = (0..self.places.len() as u32).map(|row| self.row(row));
        rows.flat_map(|(values, scale)| values.iter().map(move |value| value * scale)).collect()
    }

    #[cfg(test)]
    pub fn dense_gradient(&self) -> Vec<f32> {
        let mut dense = vec![0.0; self.start.len()];
        if self.role != Role::Table {
            dense[..self.gradient.len()].copy_from_slice(&self.gradient);
        }
        for (row, &place) in dense.chunks_exact_mut(self.cols).zip(&self.places).filter(|(_, place)| **place != NO_ROW)
        {
            row.copy_from_slice(&self.gradient[place as usize * self.cols..][..self.cols]);
        }
        dense
    }

    fn step(&mut self, update: &Update, gradient_scale: f32) {
        // A row that is seldom used would otherwise decay into subnormal numbers, which are slow.
        const NEGLIGIBLE: f32 = 1e-30;
        let (shrink, step_size) = (update.shrink(self.role) as f32, update.step_size() as f32);
        let correction = update.root_correction() as f32;
        self.decayed *= shrink;
        for moment in &mut self.moments {
            if moment.is_empty() { *moment = zeros(self.own.len()) } else { moment.resize(self.own.len(), 0.0) }
        }
        let [first, second] = self.moments.each_mut().map(|moment| moment.chunks_mut(PART));
        let parts = self.own.chunks_mut(PART).zip(self.gradient.chunks_mut(PART)).zip(first.zip(second));
        share(parts, |((values, gradient), (first, second))| {
            let cells = values.iter_mut().zip(gradient).zip(first.iter_mut().zip(second));
            // These local copies let the compiler see that the loop does not overwrite them.
            let [gradient_scale, shrink, step_size, correction] = [gradient_scale, shrink, step_size, correction];
            vectorised!(for ((value, gradient), (first, second)) in cells {
                let g = std::mem::take(gradient) * gradient_scale;
                let m = (g - *first).mul_add((1.0 - BETA_1) as f32, *first);
                let v = (g * g).mul_add((1.0 - BETA_2) as f32, *second * BETA_2 as f32);
                *value = (m / v.sqrt().mul_add(correction, EPSILON as f32)).mul_add(-step_size, *value * shrink);
                *first = if m.abs() < NEGLIGIBLE { 0.0 } else { m };
                *second = if v < NEGLIGIBLE { 0.0 } else { v };
            });
        });
    }
}

/// Fresh memory is slow to write for the first time, so idle cores share that work.
fn zeros(len: usize) -> Vec<f32> {
    let mut zeros = Vec::with_capacity(len);
    share(zeros.spare_capacity_mut()[..len].chunks_mut(PART), |part| part.fill(MaybeUninit::new(0.0)));
    // SAFETY: the first `len` elements have just been written.
    unsafe { zeros.set_len(len) };
    zeros
}

impl Index<Param> for Store {
    type Output = Slot;

    fn index(&self, param: Param) -> &Slot {
        &self.0[param.0]
    }
}

impl IndexMut<Param> for Store {
    fn index_mut(&mut self, param: Param) -> &mut Slot {
        &mut self.0[param.0]
    }
}
