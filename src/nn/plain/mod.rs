//! The reference engine, for any device: candle tensors and candle's automatic differentiation.
//!
//! It uses only those of candle's operations whose backward pass is right. candle's fused LayerNorm and softmax have no
//! backward pass, and its GELUs have inexact ones, so all of these are built here from simpler operations.

mod adam;
mod attention;
mod inference;
mod loss;
mod lstm;
mod tensors;

use candle_core::Tensor;

use super::mask::Masks;
use super::{Activation, Attention, Engine, Linear, Norm, Packing, Param, Pass, Snapshot, Targets, Update};
use crate::system::error::Result;
pub use tensors::Plain;
use tensors::{activate, log_softmax};

impl Engine for Plain {
    type Value = Tensor;

    fn begin(&mut self, pass: Pass) -> Result<()> {
        (self.training, self.frozen) = (matches!(pass, Pass::Train { .. }), false);
        self.masks = Masks::new(pass);
        Ok(())
    }

    fn freeze(&mut self, frozen: bool) {
        self.frozen = frozen;
    }

    fn constant(&mut self, data: &[f32], cols: usize) -> Result<Tensor> {
        Ok(Tensor::from_slice(data, (data.len() / cols, cols), &self.device)?)
    }

    fn embed(&mut self, lookups: &[(Param, &[u32])]) -> Result<Tensor> {
        let lookup = |(table, ids): &(Param, &[u32])| -> Result<Tensor> {
            Ok(self.param(*table).index_select(&self.indices(ids)?, 0)?)
        };
        lookups[1..].iter().try_fold(lookup(&lookups[0])?, |sum, next| Ok((sum + lookup(next)?)?))
    }

    fn linear(&mut self, x: &Tensor, layer: &Linear, activation: Activation) -> Result<Tensor> {
        let weight = self.param(layer.weight);
        let mut y = self.product(x, &if layer.inputs_first { weight } else { weight.t()? })?;
        if let Some(bias) = layer.bias {
            y = self.shift(&y, bias)?;
        }
        self.result(activate(y, activation)?)
    }

    fn shift(&mut self, x: &Tensor, bias: Param) -> Result<Tensor> {
        self.result(x.broadcast_add(&self.param(bias))?)
    }

    fn add(&mut self, a: &Tensor, b: &Tensor) -> Result<Tensor> {
        self.result((a + b)?)
    }

    fn gated_activation(&mut self, x: &Tensor, activation: Activation) -> Result<Tensor> {
        let halves = x.chunk(2, 1)?;
        self.result((activate(halves[0].clone(), activation)? * &halves[1])?)
    }

    fn norm(&mut self, x: &Tensor, residual: Option<&Tensor>, norm: &Norm) -> Result<Tensor> {
        let mut x = if norm.after_dropout { self.dropout(x)? } else { x.clone() };
        if let Some(residual) = residual {
            x = (x + residual)?;
        }
        let centred = x.broadcast_sub(&x.mean_keepdim(1)?)?;
        let deviation = (centred.sqr()?.mean_keepdim(1)? + f64::from(norm.epsilon))?.sqrt()?;
        let y = centred.broadcast_div(&deviation)?.broadcast_mul(&self.param(norm.gain))?;
        if let Some(bias) = norm.bias { self.shift(&y, bias) } else { self.result(y) }
    }

    fn dropout(&mut self, x: &Tensor) -> Result<Tensor> {
        let Some(mask) = self.masks.draw() else { return self.result(x.clone()) };
        self.result(self.masked(x, mask, 0..x.elem_count())?)
    }

    fn attend(&mut self, attention: &Attention<'_, Tensor>) -> Result<Tensor> {
        attention::attend(self, attention, None).and_then(|y| self.result(y))
    }

    fn rotate(&mut self, joined: &Tensor, angles: &Tensor) -> Result<Tensor> {
        self.result(attention::rotate(joined, angles)?)
    }

    fn attend_locally(
        &mut self,
        joined: &Tensor,
        packing: &Packing,
        heads: usize,
        window: Option<usize>,
    ) -> Result<Tensor> {
        let thirds = joined.chunk(3, 1)?;
        let [query, key, value] = [0, 1, 2].map(|nth| &thirds[nth]);
        let attention = Attention { query, key, value, queries: packing, keys: packing, heads, relative: &[] };
        attention::attend(self, &attention, window).and_then(|y| self.result(y))
    }

    fn gather(&mut self, x: &Tensor, rows: &[u32], span: usize) -> Result<Tensor> {
        self.result(self.rows(x, rows)?.reshape((rows.len() / span, x.dim(1)? * span))?)
    }

    fn join(&mut self, left: &Tensor, right: &Tensor) -> Result<Tensor> {
        self.result(Tensor::cat(&[left, right], 1)?)
    }

    fn max_pool(&mut self, x: &Tensor, packing: &Packing) -> Result<Tensor> {
        // candle's `max` gives the whole gradient to every tied element. Gathering gives it to only one.
        let padded = attention::pad(self, x, packing)?;
        self.result(padded.gather(&padded.detach().argmax_keepdim(1)?.contiguous()?, 1)?.squeeze(1)?)
    }

    fn mean_pool(&mut self, x: &Tensor, packing: &Packing) -> Result<Tensor> {
        let longest = packing.longest();
        let share = |length: usize| (0..longest).map(move |row| f32::from(row < length) / length as f32);
        let shares = Tensor::from_iter(packing.spans().flat_map(|span| share(span.len())), &self.device)?;
        self.result(attention::pad(self, x, packing)?.broadcast_mul(&shares.reshape(((), longest, 1))?)?.sum(1)?)
    }

    fn lstm(&mut self, gates: &Tensor, recurrent: Param, packing: &Packing, reverse: bool) -> Result<Tensor> {
        self.result(lstm::lstm(self, gates, recurrent, packing, reverse)?)
    }

    fn mix(&mut self, gate: &Tensor, parts: &[Tensor], packing: &Packing) -> Result<Tensor> {
        let sequences: Vec<u32> = packing.spans().zip(0..).flat_map(|(rows, index)| rows.map(move |_| index)).collect();
        let weights = self.rows(&log_softmax(gate)?.exp()?, &sequences)?; // [rows, parts]
        self.result(Tensor::stack(parts, 1)?.broadcast_mul(&weights.unsqueeze(2)?)?.sum(1)?)
    }

    fn scale_gradient(&mut self, x: &Tensor, factor: f32) -> Result<Tensor> {
        self.result((x.detach() + ((x - x.detach())? * f64::from(factor))?)?)
    }

    fn read(&self, x: &Tensor) -> Result<Vec<f32>> {
        Ok(x.flatten_all()?.to_vec1()?)
    }

    fn add_loss(&mut self, output: &Tensor, targets: &Targets, weight: f32) -> Result<()> {
        let losses = loss::losses(self, output, targets)?;
        self.losses.push((losses.sum_all()? * f64::from(weight))?);
        Ok(())
    }

    fn backward(&mut self) -> Result<()> {
        let loss = Tensor::stack(&std::mem::take(&mut self.losses), 0)?.sum_all()?;
        let mut gradients = self.multiplying(|| loss.backward())?;
        self.loss = (&self.loss + loss.detach())?;
        self.slots.iter_mut().try_for_each(|slot| slot.accumulate(&mut gradients))
    }

    fn take_loss(&mut self) -> Result<f64> {
        let loss = self.loss.to_scalar::<f32>()?;
        self.loss = self.loss.zeros_like()?;
        Ok(f64::from(loss))
    }

    fn step(&mut self, update: &Update) -> Result<()> {
        adam::step(&mut self.slots, update)
    }

    fn weight(&self, param: Param) -> Result<Vec<f32>> {
        self.read(&self.slots[param.0].value)
    }

    fn snapshot(&self) -> Result<Snapshot> {
        adam::snapshot(&self.slots)
    }

    fn restore(&mut self, snapshot: &Snapshot) -> Result<()> {
        adam::restore(&mut self.slots, snapshot)
    }

    #[cfg(test)]
    fn gradient(&self, param: Param) -> Result<Vec<f32>> {
        let slot = &self.slots[param.0];
        slot.gradient.as_ref().map_or_else(|| Ok(vec![0.0; slot.value.elem_count()]), |gradient| self.read(gradient))
    }
}
