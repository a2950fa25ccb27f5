//! One trial's weights, gradients and moments, each in one flat buffer, and the optimiser's step over them.
//!
//! The matrices come first, then the vectors, then the tables. So the weights of neighbouring layers, such as a query,
//! a key and a value, can be read as one matrix. A table holds only the rows that have had a gradient, as on the CPU.

use std::sync::Arc;

use candle_core::{Device, Tensor};

use super::launch::{Argument, Cells, Kernel, Memory};
use super::queue::Queue;
use crate::nn::{Init, NO_ROW, Param, Parameters, Role, Snapshot, Update};
use crate::stats::random::Stream;
use crate::system::error::{Error, Result};

/// The loss is kept as this many running totals, so that no two blocks of a kernel add to the same one.
pub const LOSS_CELLS: usize = 256;

pub struct Store {
    slots: Vec<Slot>,
    /// The places in `slots`, in the order of the flat buffers.
    order: Vec<usize>,
    weights: Cells,
    gradients: Cells,
    moments: [Cells; 2],
    /// A bf16 copy of the matrices, if products are in bf16.
    rounded: Option<Cells>,
    /// The address of [`LOSS_CELLS`] numbers in f64.
    pub losses: u64,
    /// The number of cells in the matrices and vectors, which is everything but the tables.
    dense: usize,
}

/// Where one parameter lies in the flat buffers, and what has happened to it.
pub struct Slot {
    role: Role,
    pub rows: usize,
    pub cols: usize,
    /// Its first cell in the flat buffers.
    first: usize,
    /// Whether it has had a gradient in this step. If not, the optimiser leaves it alone.
    has_gradient: bool,
    /// Whether it has had a gradient in any step.
    trained: bool,
    /// Its starting values on the card, if it has a copy there.
    start: Option<Arc<Memory>>,
    /// For each row of a table, its place among the `held` rows, or `NO_ROW`.
    pub places: Vec<u32>,
    held: usize,
    /// The factor by which weight decay has so far shrunk the rows of a table that are not held.
    pub decayed: f32,
}

impl Slot {
    /// The cells that the optimiser updates.
    fn len(&self) -> usize {
        self.cols * if self.role == Role::Table { self.held } else { self.rows }
    }

    /// The cells that it takes in the flat buffers. Every parameter starts at a multiple of 16 bytes, also in bf16.
    fn room(&self) -> usize {
        (self.rows * self.cols).next_multiple_of(if self.role == Role::Matrix { 8 } else { 4 })
    }

    pub fn start(&self) -> Option<Cells> {
        self.start.as_ref().map(|memory| Cells::f32(memory.address))
    }

    /// Gives a table's `row` a place among the held rows, if it has none. The result is that place, and then `row` if
    /// the kernel must still copy its starting values there, or `NO_ROW` if not.
    pub fn hold(&mut self, row: u32) -> (u32, u32) {
        self.trained = true;
        let place = &mut self.places[row as usize];
        if *place != NO_ROW {
            return (*place, NO_ROW);
        }
        (*place, self.held) = (self.held as u32, self.held + 1);
        (*place, row)
    }
}

impl Store {
    pub fn new(queue: &mut Queue, parameters: &Parameters, stream: &Stream, bf16: bool) -> Result<Self> {
        let slot = |(_, spec): (Param, &crate::nn::parameters::Spec)| Slot {
            role: spec.role,
            rows: spec.len() / spec.cols(),
            cols: spec.cols(),
            first: 0,
            has_gradient: false,
            trained: false,
            start: None,
            places: if spec.role == Role::Table { vec![NO_ROW; spec.shape[0]] } else { Vec::new() },
            held: 0,
            decayed: 1.0,
        };
        let mut slots: Vec<Slot> = parameters.iter().map(slot).collect();
        let (mut order, mut cells) = (Vec::new(), 0);
        let [matrices, dense, _] = [Role::Matrix, Role::Vector, Role::Table].map(|role| {
            for (place, slot) in slots.iter_mut().enumerate().filter(|(_, slot)| slot.role == role) {
                (slot.first, cells) = (cells, cells + slot.room());
                order.push(place);
            }
            cells = cells.next_multiple_of(128);
            cells
        });
        let loss_bytes = LOSS_CELLS * size_of::<f64>();
        let losses = queue.parameter_memory(loss_bytes + 16 * cells + if bf16 { 2 * matrices } else { 0 })?;
        let [weights, gradients, first, second, rounded] =
            [0, 1, 2, 3, 4].map(|nth| Cells::f32(losses + loss_bytes as u64).skip(nth * cells));
        let rounded = bf16.then_some(Cells { bf16, ..rounded });
        let mut store = Self { slots, order, weights, gradients, moments: [first, second], rounded, losses, dense };

        // Allocate before queueing any work. If the card is full, memory is then freed while nothing is using it.
        for ((_, spec), slot) in parameters.iter().zip(&mut store.slots) {
            if spec.role == Role::Table || matches!(spec.init, Init::Given(_)) {
                slot.start = Some(queue.resident(&spec.start(stream))?);
            }
        }
        queue.copy(Cells::f32(losses), None, loss_bytes / 4);
        [weights, gradients, first, second].into_iter().for_each(|buffer| queue.copy(buffer, None, dense));
        for ((_, spec), slot) in parameters.iter().zip(&store.slots).filter(|(_, slot)| slot.role != Role::Table) {
            match spec.init {
                Init::Given(_) => queue.copy(weights.skip(slot.first), slot.start(), spec.len()),
                Init::Zeros => {}
                _ => queue.write(weights.skip(slot.first).address, &spec.start(stream))?,
            }
        }
        rounded.into_iter().for_each(|rounded| queue.copy(rounded, Some(weights), matrices));
        Ok(store)
    }

    pub fn slot(&self, param: Param) -> &Slot {
        &self.slots[param.0]
    }

    pub fn slot_mut(&mut self, param: Param) -> &mut Slot {
        &mut self.slots[param.0]
    }

    /// For a table, its trained rows.
    pub fn values(&self, param: Param) -> Cells {
        self.weights.skip(self.slot(param).first)
    }

    pub fn moments(&self, param: Param) -> [Cells; 2] {
        self.moments.map(|moment| moment.skip(self.slot(param).first))
    }

    /// A parameter as a factor of a matrix product. An untrained table can be one too: a masked language model scores
    /// words by multiplying with its word embeddings.
    pub fn factor(&self, param: Param) -> Result<Cells> {
        let slot = self.slot(param);
        match slot.start().filter(|_| slot.role == Role::Table) {
            None => Ok(self.rounded.unwrap_or(self.weights).skip(slot.first)),
            Some(start) if !slot.trained && self.rounded.is_none() => Ok(start),
            Some(_) => Err(Error::failure("a table cannot be multiplied once it is trained, nor in bf16")),
        }
    }

    /// Whether each of `params` starts where the one before it ends.
    pub fn are_neighbours(&self, params: &[Param]) -> bool {
        params.windows(2).all(|pair| self.slot(pair[0]).first + self.slot(pair[0]).len() == self.slot(pair[1]).first)
    }

    /// Where the gradient of neighbouring `params` goes, and whether this step has already put something there.
    pub fn gradient_to_write(&mut self, params: &[Param]) -> (Cells, bool) {
        let &Slot { first, has_gradient, .. } = self.slot(params[0]);
        for slot in params.iter().map(|param| param.0) {
            (self.slots[slot].has_gradient, self.slots[slot].trained) = (true, true);
        }
        (self.gradients.skip(first), has_gradient)
    }

    pub fn step(&mut self, queue: &mut Queue, update: &Update) -> Result<()> {
        // Neighbouring parameters that are updated alike form one run: its first cell, its number of cells, its weight
        // decay and its role. See `Run` in optimiser.cuh.
        let mut runs: Vec<(usize, usize, f32, Role)> = Vec::new();
        for &place in &self.order {
            let slot = &mut self.slots[place];
            if !std::mem::take(&mut slot.has_gradient) {
                continue;
            }
            let shrink = update.shrink(slot.role) as f32;
            slot.decayed *= shrink;
            let cells = if slot.role == Role::Table { slot.len() } else { slot.room() };
            match runs.last_mut() {
                Some((first, len, _, role)) if *role == slot.role && *first + *len == slot.first => *len += cells,
                _ => runs.push((slot.first, cells, shrink, slot.role)),
            }
        }
        let (mut fields, clip) = (Vec::new(), update.clip.map(|limit| limit as f32));
        (update.step_size() as f32, update.root_correction() as f32, clip, runs.len()).push_to(&mut fields);
        for &(first, cells, shrink, role) in &runs {
            (first, cells, shrink, role == Role::Matrix && self.rounded.is_some(), role == Role::Table)
                .push_to(&mut fields);
        }
        let fields = queue.padded_input(&fields, 4 + 5 * self.slots.len(), 0)?;
        let blocks = self.dense.div_ceil(if clip.is_some() { 4096 } else { 1024 }).clamp(1, 2048);
        let squares = clip.map(|_| queue.buffer(4 * blocks)).transpose()?;
        for name in ["square_gradients", "adam"].into_iter().skip(usize::from(clip.is_none())) {
            let kernel = Kernel::new(name, [blocks, 1, 1], 256).with((self.weights, self.rounded, self.gradients));
            queue.launch(kernel.with((self.moments, fields, squares.as_ref().map(|buffer| buffer.address))));
        }
        queue.flush()
    }

    /// Downloads a parameter's part of `buffer`. The rows that a table does not hold are taken from `rest`.
    fn read_whole(&self, queue: &mut Queue, param: Param, buffer: Cells, mut rest: Vec<f32>) -> Result<Vec<f32>> {
        let slot = self.slot(param);
        let own = queue.read(buffer.skip(slot.first).address, slot.len())?;
        if slot.role != Role::Table {
            return Ok(own);
        }
        for (row, &place) in rest.chunks_exact_mut(slot.cols).zip(&slot.places).filter(|(_, place)| **place != NO_ROW) {
            row.copy_from_slice(&own[place as usize * slot.cols..][..slot.cols]);
        }
        Ok(rest)
    }

    pub fn weight(&self, queue: &mut Queue, param: Param) -> Result<Vec<f32>> {
        let slot = self.slot(param);
        let start: Vec<f32> = match slot.start().filter(|_| slot.role == Role::Table) {
            Some(start) => queue.read(start.address, slot.rows * slot.cols)?,
            None => Vec::new(),
        };
        self.read_whole(queue, param, self.weights, start.into_iter().map(|value| value * slot.decayed).collect())
    }

    #[cfg(test)]
    pub fn gradient(&self, queue: &mut Queue, param: Param) -> Result<Vec<f32>> {
        self.read_whole(queue, param, self.gradients, vec![0.0; self.slot(param).rows * self.slot(param).cols])
    }

    pub fn snapshot(&self, queue: &mut Queue) -> Result<Snapshot> {
        let losses: Vec<f64> = queue.read(self.losses, LOSS_CELLS)?;
        let mut snapshot = Snapshot::from([("losses".into(), Tensor::new(losses, &Device::Cpu)?)]);
        for (index, slot) in self.slots.iter().enumerate().filter(|(_, slot)| slot.trained) {
            let mut numbers = vec![slot.decayed];
            for buffer in [self.weights, self.moments[0], self.moments[1]] {
                numbers.extend(queue.read::<f32>(buffer.skip(slot.first).address, slot.len())?);
            }
            snapshot.insert(format!("numbers.{index}"), Tensor::new(numbers, &Device::Cpu)?);
            if slot.role == Role::Table {
                snapshot.insert(format!("places.{index}"), Tensor::new(&slot.places[..], &Device::Cpu)?);
            }
        }
        Ok(snapshot)
    }

    pub fn restore(&mut self, queue: &mut Queue, snapshot: &Snapshot) -> Result<()> {
        let foreign = || Error::failure("the snapshot is of another model");
        let losses: Vec<f64> = snapshot.get("losses").ok_or_else(foreign)?.to_vec1()?;
        queue.write(self.losses, losses.get(..LOSS_CELLS).ok_or_else(foreign)?)?;
        for (index, slot) in self.slots.iter_mut().enumerate() {
            let Some(numbers) = snapshot.get(&format!("numbers.{index}")) else { continue };
            let numbers: Vec<f32> = numbers.to_vec1()?;
            let places = snapshot.get(&format!("places.{index}")).map(Tensor::to_vec1).transpose()?.unwrap_or_default();
            let held = places.iter().filter(|&&place| place != NO_ROW).count();
            let len = if slot.role == Role::Table { held * slot.cols } else { slot.len() };
            let strays = places.iter().any(|&place| place != NO_ROW && place as usize >= held);
            if numbers.len() != 1 + 3 * len || places.len() != slot.places.len() || strays {
                return Err(foreign());
            }
            (slot.decayed, slot.places, slot.held, slot.trained) = (numbers[0], places, held, true);
            for (nth, buffer) in [self.weights, self.moments[0], self.moments[1]].into_iter().enumerate() {
                queue.write(buffer.skip(slot.first).address, &numbers[1 + nth * len..][..len])?;
            }
            queue.copy(self.gradients.skip(slot.first), None, len);
            if let Some(rounded) = self.rounded.filter(|_| slot.role == Role::Matrix) {
                queue.copy(rounded.skip(slot.first), Some(self.weights.skip(slot.first)), len);
            }
        }
        Ok(())
    }
}
