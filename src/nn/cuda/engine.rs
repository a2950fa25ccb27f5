//! Each operation of [`Engine`] on a GPU. Most of them have a file of their own, with their forward and backward pass.

use super::launch::Cells;
use super::map::{self, Map};
use super::state::Cuda;
use super::store::LOSS_CELLS;
use super::value::{Gradient, Matrix, Value, padded};
use super::{attention, gate, linear, loss, lstm, mix, norm, rotary, rows, sums};
use crate::nn::mask::Masks;
use crate::nn::{
    Activation, Attention, Engine, Linear, Norm, Packing, Param, Pass, SelfAttention, Snapshot, Targets, Update,
};
use crate::system::error::Result;

impl Engine for Cuda {
    type Value = Value;

    const EVALUATION_TOKENS: usize = 16_384;

    fn begin(&mut self, pass: Pass) -> Result<()> {
        self.tape = matches!(pass, Pass::Train { .. }).then(Vec::new);
        (self.masks, self.frozen) = (Masks::new(pass), false);
        self.indices.clear();
        self.queue().begin_pass()
    }

    fn freeze(&mut self, frozen: bool) {
        self.frozen = frozen;
    }

    fn constant(&mut self, data: &[f32], cols: usize) -> Result<Value> {
        let rows = data.len() / cols;
        let cells = Cells::f32(self.queue().padded_input(data, padded(rows) * cols, 0.0)?);
        let data = Matrix { cells, rows: padded(rows), cols, _buffer: None };
        Ok(Value { data, rounded: None, rows, gradient: Gradient::new(false) })
    }

    fn embed(&mut self, lookups: &[(Param, &[u32])]) -> Result<Value> {
        rows::embed(self, lookups)
    }

    fn linear(&mut self, x: &Value, layer: &Linear, activation: Activation) -> Result<Value> {
        linear::linear(self, x, &[*layer], activation)
    }

    fn shift(&mut self, x: &Value, bias: Param) -> Result<Value> {
        map::map(self, x, Map { biases: vec![bias], ..Map::default() })
    }

    fn add(&mut self, a: &Value, b: &Value) -> Result<Value> {
        map::add(self, a, b)
    }

    fn gated_activation(&mut self, x: &Value, activation: Activation) -> Result<Value> {
        gate::gated(self, x, activation)
    }

    fn norm(&mut self, x: &Value, residual: Option<&Value>, norm: &Norm) -> Result<Value> {
        norm::norm(self, x, None, residual, *norm)
    }

    fn linear_norm(&mut self, x: &Value, layer: &Linear, residual: &Value, norm: &Norm) -> Result<Value> {
        let product = linear::product(self, x, &[*layer])?;
        norm::norm(self, &product, layer.bias, Some(residual), *norm)
    }

    fn dropout(&mut self, x: &Value) -> Result<Value> {
        let mask = self.draw_mask()?;
        match mask {
            Some(_) => map::map(self, x, Map { mask, ..Map::default() }),
            None if self.frozen => Ok(Value { gradient: Gradient::new(false), ..x.clone() }),
            None => Ok(x.clone()),
        }
    }

    fn attend(&mut self, attention: &Attention<'_, Value>) -> Result<Value> {
        attention::attend(self, attention)
    }

    fn self_attend(&mut self, attention: &SelfAttention<'_, Value>) -> Result<Value> {
        attention::self_attend(self, attention)
    }

    fn rotate(&mut self, joined: &Value, angles: &Value) -> Result<Value> {
        rotary::rotate(self, joined, angles)
    }

    fn attend_locally(
        &mut self,
        joined: &Value,
        packing: &Packing,
        heads: usize,
        window: Option<usize>,
    ) -> Result<Value> {
        attention::attend_to(self, std::slice::from_ref(joined), (packing, packing, heads), &[], window)
    }

    fn gather(&mut self, x: &Value, rows: &[u32], span: usize) -> Result<Value> {
        rows::gather(self, x, rows, span)
    }

    fn join(&mut self, left: &Value, right: &Value) -> Result<Value> {
        rows::join(self, left, right)
    }

    fn max_pool(&mut self, x: &Value, packing: &Packing) -> Result<Value> {
        rows::pool(self, "max_pool", x, packing)
    }

    fn mean_pool(&mut self, x: &Value, packing: &Packing) -> Result<Value> {
        rows::pool(self, "mean_pool", x, packing)
    }

    fn lstm(&mut self, gates: &Value, recurrent: Param, packing: &Packing, reverse: bool) -> Result<Value> {
        lstm::lstm(self, gates, recurrent, packing, reverse)
    }

    fn mix(&mut self, gate: &Value, parts: &[Value], packing: &Packing) -> Result<Value> {
        mix::mix(self, gate, parts, packing)
    }

    fn scale_gradient(&mut self, x: &Value, factor: f32) -> Result<Value> {
        map::map(self, x, Map { gradient_factor: factor, ..Map::default() })
    }

    fn read(&self, x: &Value) -> Result<Vec<f32>> {
        let (mut queue, Cells { address, bf16 }, count) = (self.queue.borrow_mut(), x.data.cells, x.rows * x.data.cols);
        if !bf16 {
            return queue.read(address, count);
        }
        Ok(queue.read::<u16>(address, count)?.into_iter().map(|bits| f32::from_bits(u32::from(bits) << 16)).collect())
    }

    fn add_loss(&mut self, output: &Value, targets: &Targets, weight: f32) -> Result<()> {
        loss::add_loss(self, output, targets, weight)
    }

    fn backward(&mut self) -> Result<()> {
        self.tape.take().into_iter().flatten().rev().try_for_each(|backward| backward(self))?;
        sums::finish(self)
    }

    fn take_loss(&mut self) -> Result<f64> {
        let losses: Vec<f64> = self.queue.get_mut().read(self.store.losses, LOSS_CELLS)?;
        self.queue.get_mut().write(self.store.losses, &[0f64; LOSS_CELLS])?;
        Ok(losses.iter().sum())
    }

    fn step(&mut self, update: &Update) -> Result<()> {
        self.store.step(self.queue.get_mut(), update)
    }

    fn weight(&self, param: Param) -> Result<Vec<f32>> {
        self.store.weight(&mut self.queue.borrow_mut(), param)
    }

    fn snapshot(&self) -> Result<Snapshot> {
        self.store.snapshot(&mut self.queue.borrow_mut())
    }

    fn restore(&mut self, snapshot: &Snapshot) -> Result<()> {
        self.store.restore(self.queue.get_mut(), snapshot)
    }

    #[cfg(test)]
    fn gradient(&self, param: Param) -> Result<Vec<f32>> {
        self.store.gradient(&mut self.queue.borrow_mut(), param)
    }
}
