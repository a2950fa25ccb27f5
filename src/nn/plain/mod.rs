//! The engine for any device: candle tensors and candle's automatic differentiation.
//!
//! Only operations with a sound backward pass are used. candle's fused LayerNorm and softmax have none, and its GELUs
//! have inexact ones, so all of these are composed here.

mod adam;
mod attention;
mod lstm;
mod spans;

use std::sync::{PoisonError, RwLockReadGuard};

use candle_core::{D, DType, Tensor};

use super::device::REFERENCE_ENGINES;
use super::mask::{Mask, Masks};
use super::{
    Activation, Attention, Device, Engine, Linear, NO_ROW, Norm, Packing, Param, Parameters, Pass, Precision, Snapshot,
    Targets, Update,
};
use crate::stats::random::Stream;
use crate::system::error::Result;
use adam::Slot;

pub struct Plain {
    device: candle_core::Device,
    precision: Precision,
    slots: Vec<Slot>,
    training: bool,
    frozen: bool,
    masks: Masks,
    /// Of this pass, and of those since the last was taken.
    losses: Vec<Tensor>,
    loss: Tensor,
    /// Dropped last, after the device.
    _alive: RwLockReadGuard<'static, ()>,
}

impl Plain {
    /// `stream` decides the parameters that start at random, and seeds a GPU's generator.
    pub fn new(parameters: &Parameters, stream: &Stream, device: Device, precision: Precision) -> Result<Self> {
        let alive = REFERENCE_ENGINES.read().unwrap_or_else(PoisonError::into_inner);
        let device = device.open()?;
        if device.is_cuda() {
            device.set_seed(stream.child("device").rng().bits())?;
            #[cfg(feature = "cuda")]
            candle_core::cuda::set_gemm_reduced_precision_f32(precision != Precision::F32);
        }
        let slots = parameters.iter().map(|(_, spec)| Slot::new(spec, stream, &device)).collect::<Result<_>>()?;
        let loss = Tensor::zeros((), DType::F32, &device)?;
        Ok(Self {
            device,
            precision,
            slots,
            training: false,
            frozen: false,
            masks: Masks::default(),
            losses: Vec::new(),
            loss,
            _alive: alive,
        })
    }

    /// The parameter as a matrix. candle has no mode without gradients, so evaluation detaches it.
    pub(super) fn param(&self, param: Param) -> Tensor {
        let value = self.slots[param.0].value.as_tensor();
        if self.training && !self.frozen { value.clone() } else { value.detach() }
    }

    fn indices(&self, indices: &[u32]) -> Result<Tensor> {
        Ok(Tensor::from_slice(indices, indices.len(), &self.device)?)
    }

    fn product(&self, a: &Tensor, b: &Tensor) -> Result<Tensor> {
        if self.precision != Precision::Bf16 {
            return Ok(a.matmul(b)?);
        }
        let (a, b) = (a.to_dtype(DType::BF16)?, b.to_dtype(DType::BF16)?);
        // The CPU has no bf16 product. It multiplies the rounded values, so that tests reach the casts.
        let dtype = if self.device.is_cuda() { DType::BF16 } else { DType::F32 };
        Ok(a.to_dtype(dtype)?.matmul(&b.to_dtype(dtype)?)?.to_dtype(DType::F32)?)
    }

    /// `x` under `mask`. A GPU draws the mask itself. On the CPU, whose candle generator cannot be seeded, it is the
    /// fused engine's mask, with `places` giving the place in it of each element of `x`.
    fn masked(&self, x: &Tensor, mask: Mask, places: impl Iterator<Item = usize>) -> Result<Tensor> {
        let factors = if self.device.is_cuda() {
            let rate = f64::from(mask.rate());
            (Tensor::rand(0f32, 1.0, x.shape(), &self.device)?.ge(rate)?.to_dtype(DType::F32)? / (1.0 - rate))?
        } else {
            Tensor::from_iter(places.map(|place| mask.factor(place)), &self.device)?.reshape(x.shape())?
        };
        Ok((x * factors)?)
    }
}

fn log_softmax(x: &Tensor) -> Result<Tensor> {
    let shifted = x.broadcast_sub(&x.detach().max_keepdim(D::Minus1)?)?;
    Ok(shifted.broadcast_sub(&shifted.exp()?.sum_keepdim(D::Minus1)?.log()?)?)
}

impl Engine for Plain {
    type Value = Tensor;

    fn begin(&mut self, pass: Pass) -> Result<()> {
        self.training = matches!(pass, Pass::Train { .. });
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
        Ok(match activation {
            Activation::Identity => y,
            Activation::Gelu => (&y * (&y * std::f64::consts::FRAC_1_SQRT_2)?.erf()?.affine(0.5, 0.5)?)?,
            Activation::GeluTanh => {
                let scale = std::f64::consts::FRAC_2_PI.sqrt();
                (&y * (&y * y.sqr()?.affine(0.044_715 * scale, scale)?)?.tanh()?.affine(0.5, 0.5)?)?
            }
            Activation::Relu => (&y * y.detach().gt(0.0)?.to_dtype(DType::F32)?)?,
            Activation::Tanh => y.tanh()?,
            Activation::Swish => (&y * lstm::sigmoid(&y)?)?,
        })
    }

    fn shift(&mut self, x: &Tensor, bias: Param) -> Result<Tensor> {
        Ok(x.broadcast_add(&self.param(bias))?)
    }

    fn norm(&mut self, x: &Tensor, residual: Option<&Tensor>, norm: &Norm) -> Result<Tensor> {
        let mut x = if norm.after_dropout { self.dropout(x)? } else { x.clone() };
        if let Some(residual) = residual {
            x = (x + residual)?;
        }
        let centred = x.broadcast_sub(&x.mean_keepdim(1)?)?;
        let deviation = (centred.sqr()?.mean_keepdim(1)? + f64::from(norm.epsilon))?.sqrt()?;
        self.shift(&centred.broadcast_div(&deviation)?.broadcast_mul(&self.param(norm.gain))?, norm.bias)
    }

    fn dropout(&mut self, x: &Tensor) -> Result<Tensor> {
        match self.masks.draw() {
            Some(mask) => self.masked(x, mask, 0..x.elem_count()),
            None => Ok(x.clone()),
        }
    }

    fn attend(&mut self, attention: &Attention<'_, Tensor>) -> Result<Tensor> {
        attention::attend(self, attention)
    }

    fn gather(&mut self, x: &Tensor, rows: &[u32], span: usize) -> Result<Tensor> {
        let (count, cols) = x.dims2()?;
        let source = if rows.contains(&NO_ROW) { x.pad_with_zeros(0, 0, 1)? } else { x.contiguous()? };
        let rows: Vec<u32> = rows.iter().map(|&row| row.min(count as u32)).collect();
        Ok(source.index_select(&self.indices(&rows)?, 0)?.reshape((rows.len() / span, cols * span))?)
    }

    fn join(&mut self, left: &Tensor, right: &Tensor) -> Result<Tensor> {
        Ok(Tensor::cat(&[left, right], 1)?)
    }

    fn max_pool(&mut self, x: &Tensor, packing: &Packing) -> Result<Tensor> {
        // The gradient of candle's `max` goes to every tied element; gathering sends it to one.
        let padded = attention::pad(self, x, packing)?;
        Ok(padded.gather(&padded.detach().argmax_keepdim(1)?.contiguous()?, 1)?.squeeze(1)?)
    }

    fn lstm(&mut self, gates: &Tensor, recurrent: Param, packing: &Packing, reverse: bool) -> Result<Tensor> {
        lstm::lstm(self, gates, recurrent, packing, reverse)
    }

    fn mix(&mut self, gate: &Tensor, parts: &[Tensor], packing: &Packing) -> Result<Tensor> {
        let sequences: Vec<u32> = packing.spans().zip(0..).flat_map(|(rows, index)| rows.map(move |_| index)).collect();
        let weights = self.gather(&log_softmax(gate)?.exp()?, &sequences, 1)?; // [rows, parts]
        Ok(Tensor::stack(parts, 1)?.broadcast_mul(&weights.unsqueeze(2)?)?.sum(1)?)
    }

    fn scale_gradient(&mut self, x: &Tensor, factor: f32) -> Result<Tensor> {
        Ok((x.detach() + ((x - x.detach())? * f64::from(factor))?)?)
    }

    fn read(&self, x: &Tensor) -> Result<Vec<f32>> {
        Ok(x.flatten_all()?.to_vec1()?)
    }

    fn add_loss(&mut self, output: &Tensor, targets: &Targets, weight: f32) -> Result<()> {
        let losses = match targets {
            Targets::Classes(classes) => {
                log_softmax(output)?.gather(&self.indices(classes)?.unsqueeze(1)?, 1)?.neg()?
            }
            Targets::Values(values) => (output - self.constant(values, 1)?)?.sqr()?,
            Targets::Spans(spans) => spans::losses(self, output, spans)?,
        };
        self.losses.push((losses.sum_all()? * f64::from(weight))?);
        Ok(())
    }

    fn backward(&mut self) -> Result<()> {
        let loss = Tensor::stack(&std::mem::take(&mut self.losses), 0)?.sum_all()?;
        let mut gradients = loss.backward()?;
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
