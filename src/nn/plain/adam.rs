//! The optimiser on tensors. Gradients are clipped on the device, so that a step never has to wait for a GPU.

use candle_core::backprop::GradStore;
use candle_core::{Device, Tensor, Var};

use crate::nn::optimiser::{BETA_1, BETA_2, CLIP_EPSILON, EPSILON};
use crate::nn::parameters::Spec;
use crate::nn::{Role, Snapshot, Update};
use crate::stats::random::Stream;
use crate::system::error::Result;

pub struct Slot {
    pub value: Var,
    pub gradient: Option<Tensor>,
    moments: Option<(Tensor, Tensor)>,
    role: Role,
}

impl Slot {
    pub fn new(spec: &Spec, stream: &Stream, device: &Device) -> Result<Self> {
        let value = Var::from_slice(&spec.start(stream), (spec.len() / spec.cols(), spec.cols()), device)?;
        Ok(Self { value, gradient: None, moments: None, role: spec.role })
    }

    pub fn accumulate(&mut self, gradients: &mut GradStore) -> Result<()> {
        if let Some(part) = gradients.remove(&self.value) {
            self.gradient = Some(match self.gradient.take() {
                Some(sum) => (sum + part.detach())?,
                None => part.detach(),
            });
        }
        Ok(())
    }
}

pub fn step(slots: &mut [Slot], update: &Update) -> Result<()> {
    let clip = update.clip.filter(|_| slots.iter().any(|slot| slot.gradient.is_some()));
    let scale = clip.map(|limit| clip_scale(slots, limit)).transpose()?;
    for slot in slots {
        let Some(mut gradient) = slot.gradient.take() else { continue };
        if let Some(scale) = &scale {
            gradient = gradient.broadcast_mul(scale)?;
        }
        let (mut first, mut second) = ((&gradient * (1.0 - BETA_1))?, (gradient.sqr()? * (1.0 - BETA_2))?);
        if let Some((old_first, old_second)) = slot.moments.take() {
            (first, second) = ((first + (old_first * BETA_1)?)?, (second + (old_second * BETA_2)?)?);
        }
        let change = ((&first / second.sqrt()?.affine(update.root_correction(), EPSILON)?)? * update.step_size())?;
        slot.value.set(&((slot.value.detach() * update.shrink(slot.role))? - change)?)?;
        slot.moments = Some((first, second));
    }
    Ok(())
}

fn clip_scale(slots: &[Slot], limit: f64) -> Result<Tensor> {
    let gradients = slots.iter().filter_map(|slot| slot.gradient.as_ref());
    // Each row is summed first, because one long sum in f32 would lose the small terms.
    let squares = gradients.map(|gradient| gradient.sqr()?.sum(1)?.sum(0)).collect::<candle_core::Result<Vec<_>>>()?;
    let norm = Tensor::stack(&squares, 0)?.sum_all()?.sqrt()?;
    Ok(((norm + CLIP_EPSILON)?.recip()? * limit)?.minimum(1.0)?)
}

pub fn snapshot(slots: &[Slot]) -> Result<Snapshot> {
    let mut snapshot = Snapshot::new();
    for (index, slot) in slots.iter().enumerate() {
        if let Some((first, second)) = &slot.moments {
            let stacked = Tensor::stack(&[&slot.value.detach(), first, second], 0)?;
            snapshot.insert(format!("tensors.{index}"), stacked.to_device(&Device::Cpu)?);
        }
    }
    Ok(snapshot)
}

pub fn restore(slots: &mut [Slot], snapshot: &Snapshot) -> Result<()> {
    for (index, slot) in slots.iter_mut().enumerate() {
        if let Some(stacked) = snapshot.get(&format!("tensors.{index}")) {
            let stacked = stacked.to_device(slot.value.device())?;
            slot.value.set(&stacked.get(0)?)?;
            slot.moments = Some((stacked.get(1)?, stacked.get(2)?));
        }
    }
    Ok(())
}
