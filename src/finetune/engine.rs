//! Holds any one of the engines, so that a trial can choose its engine at run time.

use crate::nn::{self, Device, Fused, Parameters, Plain};
#[cfg(any(test, feature = "cuda"))]
use crate::nn::{Card, Cuda};
use crate::stats::random::Stream;
use crate::study::Precision;
use crate::system::error::Result;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum EngineKind {
    /// The kernels that were written for this kind of device.
    Fused,
    /// candle's tensors and automatic differentiation.
    Reference,
}

#[allow(clippy::large_enum_variant, reason = "a trial has one engine")]
pub(super) enum AnyEngine {
    Fused(Fused),
    #[cfg(any(test, feature = "cuda"))]
    Cuda(Cuda),
    Plain(Plain),
}

/// Evaluates `$body` with `$engine` bound to the engine inside an [`AnyEngine`].
macro_rules! with_engine {
    ($any:expr, $engine:ident => $body:expr) => {
        match $any {
            AnyEngine::Fused($engine) => $body,
            #[cfg(any(test, feature = "cuda"))]
            AnyEngine::Cuda($engine) => $body,
            AnyEngine::Plain($engine) => $body,
        }
    };
}

pub(super) use with_engine;

impl AnyEngine {
    pub fn new(
        kind: EngineKind,
        parameters: &Parameters,
        device: Device,
        precision: Precision,
        stream: &Stream,
    ) -> Result<Self> {
        let stream = &stream.child("weights");
        let precision = match precision {
            Precision::F32 => nn::Precision::F32,
            Precision::Tf32 => nn::Precision::Tf32,
            Precision::Bf16 => nn::Precision::Bf16,
        };
        Ok(match (kind, device) {
            (EngineKind::Fused, Device::Cpu) => Self::Fused(Fused::new(parameters, stream).with_precision(precision)),
            #[cfg(any(test, feature = "cuda"))]
            (EngineKind::Fused, Device::Cuda(index)) => {
                Self::Cuda(Cuda::new(parameters, stream, &Card::open(index)?, precision)?)
            }
            _ => Self::Plain(Plain::new(parameters, stream, device, precision)?),
        })
    }

    /// The name under which its snapshots are stored. No other kind of engine can read them.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Fused(_) => "fused",
            #[cfg(any(test, feature = "cuda"))]
            Self::Cuda(_) => "cuda",
            Self::Plain(_) => "plain",
        }
    }
}
