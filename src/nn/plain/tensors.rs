//! The reference engine's state, and the small tensor operations that its layers share.

use std::sync::{PoisonError, RwLockReadGuard};

use candle_core::{D, DType, Tensor};

use super::adam::Slot;
use crate::nn::device::REFERENCE_ENGINES;
use crate::nn::mask::{Mask, Masks};
use crate::nn::{Activation, Device, NO_ROW, Param, Parameters, Precision};
use crate::stats::random::Stream;
use crate::system::error::Result;

pub struct Plain {
    pub(super) device: candle_core::Device,
    precision: Precision,
    pub(super) slots: Vec<Slot>,
    pub(super) training: bool,
    pub(super) frozen: bool,
    pub(super) masks: Masks,
    /// The terms of this pass's loss.
    pub(super) losses: Vec<Tensor>,
    /// The sum of the losses of the passes since it was last taken.
    pub(super) loss: Tensor,
    /// This field is last so that it is dropped after the device.
    _alive: RwLockReadGuard<'static, ()>,
}

impl Plain {
    /// `stream` seeds the parameters that start at random, and a GPU's generator.
    pub fn new(parameters: &Parameters, stream: &Stream, device: Device, precision: Precision) -> Result<Self> {
        let alive = REFERENCE_ENGINES.read().unwrap_or_else(PoisonError::into_inner);
        let device = device.open()?;
        if device.is_cuda() {
            device.set_seed(stream.child("device").rng().bits())?;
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

    /// The parameter as a matrix. candle has no mode without gradients, so it is detached when none is wanted.
    pub(super) fn param(&self, param: Param) -> Tensor {
        let value = self.slots[param.0].value.as_tensor();
        if self.training && !self.frozen { value.clone() } else { value.detach() }
    }

    /// Every operation gives its result through this, so that a frozen one passes no gradient to its inputs.
    pub(super) fn result(&self, y: Tensor) -> Result<Tensor> {
        Ok(if self.frozen { y.detach() } else { y })
    }

    pub(super) fn indices(&self, indices: &[u32]) -> Result<Tensor> {
        Ok(Tensor::from_slice(indices, indices.len(), &self.device)?)
    }

    /// Picks `rows` of `x`. [`NO_ROW`] gives a row of zeros.
    pub(super) fn rows(&self, x: &Tensor, rows: &[u32]) -> Result<Tensor> {
        let count = x.dim(0)? as u32;
        let source = if rows.contains(&NO_ROW) { x.pad_with_zeros(0, 0, 1)? } else { x.contiguous()? };
        let rows: Vec<u32> = rows.iter().map(|&row| row.min(count)).collect();
        Ok(source.index_select(&self.indices(&rows)?, 0)?)
    }

    /// Runs `work`, which multiplies matrices, in this engine's precision whatever other trials are using.
    pub(super) fn multiplying<T>(&self, work: impl FnOnce() -> candle_core::Result<T>) -> Result<T> {
        let _setting = self.device.is_cuda().then(|| self.precision.hold());
        Ok(work()?)
    }

    /// The product of a linear layer, which is the only kind that is ever computed in bf16.
    pub(super) fn product(&self, a: &Tensor, b: &Tensor) -> Result<Tensor> {
        if self.precision != Precision::Bf16 {
            return self.multiplying(|| a.matmul(b));
        }
        let (a, b) = (a.to_dtype(DType::BF16)?, b.to_dtype(DType::BF16)?);
        // candle has no bf16 product on the CPU. There the rounded values are multiplied in f32, for the tests.
        let dtype = if self.device.is_cuda() { DType::BF16 } else { DType::F32 };
        Ok(a.to_dtype(dtype)?.matmul(&b.to_dtype(dtype)?)?.to_dtype(DType::F32)?)
    }

    /// Applies dropout to `x`. A GPU draws its own mask. candle's CPU generator cannot be seeded, so the CPU uses the
    /// fused engine's `mask`, and `places` gives the index in that mask of each element of `x`.
    pub(super) fn masked(&self, x: &Tensor, mask: Mask, places: impl Iterator<Item = usize>) -> Result<Tensor> {
        let factors = if self.device.is_cuda() {
            let rate = f64::from(mask.rate());
            (Tensor::rand(0f32, 1.0, x.shape(), &self.device)?.ge(rate)?.to_dtype(DType::F32)? / (1.0 - rate))?
        } else {
            Tensor::from_iter(places.map(|place| mask.factor(place)), &self.device)?.reshape(x.shape())?
        };
        Ok((x * factors)?)
    }
}

pub fn log_softmax(x: &Tensor) -> Result<Tensor> {
    let shifted = x.broadcast_sub(&x.detach().max_keepdim(D::Minus1)?)?;
    Ok(shifted.broadcast_sub(&shifted.exp()?.sum_keepdim(D::Minus1)?.log()?)?)
}

pub fn sigmoid(x: &Tensor) -> Result<Tensor> {
    Ok((x * 0.5)?.tanh()?.affine(0.5, 0.5)?)
}

pub fn activate(x: Tensor, activation: Activation) -> Result<Tensor> {
    Ok(match activation {
        Activation::Identity => x,
        Activation::Gelu => (&x * (&x * std::f64::consts::FRAC_1_SQRT_2)?.erf()?.affine(0.5, 0.5)?)?,
        Activation::GeluTanh => {
            let scale = std::f64::consts::FRAC_2_PI.sqrt();
            (&x * (&x * x.sqr()?.affine(0.044_715 * scale, scale)?)?.tanh()?.affine(0.5, 0.5)?)?
        }
        Activation::Relu => (&x * x.detach().gt(0.0)?.to_dtype(DType::F32)?)?,
        Activation::Tanh => x.tanh()?,
        Activation::Swish => (&x * sigmoid(&x)?)?,
    })
}
