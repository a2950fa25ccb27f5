//! Finds the devices that can train, and those that a user's `--device` names.

use super::Device;
use crate::system::error::{Error, Result};

impl Device {
    /// The GPUs that this build can open.
    pub fn gpus() -> Vec<Self> {
        (0..).map(Self::Cuda).take_while(|gpu| gpu.is_usable().is_ok()).collect()
    }

    /// Tries to open the device. A GPU stays open afterwards, so that its trials need not open it again.
    fn is_usable(self) -> Result<()> {
        #[cfg(feature = "cuda")]
        if let Self::Cuda(index) = self {
            return super::cuda::Card::open(index).map(drop);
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
}
