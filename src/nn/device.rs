//! The processors that can train, and how a user names them.

use std::fmt;
use std::sync::RwLock;

use crate::system::error::{Error, Result};

/// Read by each reference engine for as long as it lives. candle waits for the whole card when it lets go of a device,
/// which would spoil a CUDA graph that another thread is recording. So a graph is recorded under the write lock.
pub(super) static REFERENCE_ENGINES: RwLock<()> = RwLock::new(());

/// The CUDA driver's own words, which candle passes on.
const OUT_OF_MEMORY: &str = "CUDA_ERROR_OUT_OF_MEMORY";

#[cfg(any(test, feature = "cuda"))]
pub(super) fn out_of_memory() -> Error {
    Error::failure(format!("the GPU has no memory left ({OUT_OF_MEMORY})"))
        .help("use a smaller model or max_length, or end the other programs on the card")
}

pub fn is_out_of_memory(error: &Error) -> bool {
    error.to_string().contains(OUT_OF_MEMORY)
}

/// The number format of matrix products on a GPU. Weights, gradients and moments are always f32.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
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
        (0..).map(Self::Cuda).take_while(|gpu| gpu.is_usable().is_ok()).collect()
    }

    /// A GPU stays open afterwards, which spares its trials the time to open it again.
    fn is_usable(self) -> Result<()> {
        #[cfg(feature = "cuda")]
        if let Self::Cuda(index) = self {
            return super::Card::open(index).map(drop);
        }
        self.open().map(drop)
    }

    /// The devices that `auto`, `cpu`, `cuda` (every GPU) or `cuda:N` stands for. Only `auto` falls back to the CPU.
    pub fn select(name: &str) -> Result<Vec<Self>> {
        let index = name.strip_prefix("cuda:").and_then(|index| index.parse().ok());
        match (name, index) {
            ("cpu", _) => Ok(vec![Self::Cpu]),
            ("auto", _) => Ok(Some(Self::gpus()).filter(|gpus| !gpus.is_empty()).unwrap_or(vec![Self::Cpu])),
            ("cuda", _) => Self::Cuda(0).is_usable().map(|()| Self::gpus()),
            (_, Some(index)) => Self::Cuda(index).is_usable().map(|()| vec![Self::Cuda(index)]),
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
