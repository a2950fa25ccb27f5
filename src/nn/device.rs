//! The processors that can train, and how a user names them.

use std::fmt;

use crate::error::{Error, Result};

/// The number format of matrix products on a GPU. Weights, gradients and moments are always f32.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Precision {
    F32,
    Tf32,
    Bf16,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Device {
    Cpu,
    Cuda(usize),
}

impl Device {
    /// The GPUs that this build can open.
    pub fn gpus() -> Vec<Self> {
        (0..).take_while(|&index| candle_core::Device::new_cuda(index).is_ok()).map(Self::Cuda).collect()
    }

    /// The devices that `auto`, `cpu`, `cuda` (every GPU) or `cuda:N` stands for. Only `auto` falls back to the CPU.
    pub fn select(name: &str) -> Result<Vec<Self>> {
        let index = name.strip_prefix("cuda:").and_then(|index| index.parse().ok());
        match (name, index) {
            ("cpu", _) => Ok(vec![Self::Cpu]),
            ("auto", _) => Ok(Some(Self::gpus()).filter(|gpus| !gpus.is_empty()).unwrap_or(vec![Self::Cpu])),
            ("cuda", _) => Self::Cuda(0).open().map(|_| Self::gpus()),
            (_, Some(index)) => Self::Cuda(index).open().map(|_| vec![Self::Cuda(index)]),
            _ => Err(Error::unknown("device", name, &["auto", "cpu", "cuda", "cuda:N"])),
        }
    }

    pub fn open(self) -> Result<candle_core::Device> {
        match self {
            Self::Cpu => Ok(candle_core::Device::Cpu),
            Self::Cuda(_) if !cfg!(feature = "cuda") => {
                Err(Error::input(format!("{self} is not available: this build has no CUDA support"))
                    .help("build with --features cuda, or use --device cpu"))
            }
            Self::Cuda(index) => candle_core::Device::new_cuda(index).map_err(|error| {
                Error::input(format!("{self} is not available: {error}"))
                    .help("`augstudy doctor` lists the devices; --device cpu needs none")
            }),
        }
    }
}

impl fmt::Display for Device {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cpu => write!(out, "cpu"),
            Self::Cuda(index) => write!(out, "cuda:{index}"),
        }
    }
}
