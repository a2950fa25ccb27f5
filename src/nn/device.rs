//! The devices that can train, and the number formats that they multiply in.

use std::sync::{PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

pub use crate::system::device::Device;
use crate::system::error::{Error, Result};

/// Each reference engine holds a read lock on this for as long as it lives, and a CUDA graph is recorded under the write
/// lock. When candle drops a device it waits for the whole card, and that would spoil a graph that is being recorded.
pub(super) static REFERENCE_ENGINES: RwLock<()> = RwLock::new(());

#[cfg(any(test, feature = "cuda"))]
pub(super) fn out_of_memory() -> Error {
    Error::out_of_memory("the GPU has no memory left")
        .help("use a smaller model or max_length, or end the other programs on the card")
}

/// The number format of matrix products. Weights, gradients and moments are always f32.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Precision {
    F32,
    Tf32,
    Bf16,
}

impl Precision {
    /// Makes candle's f32 products on a GPU use this precision until the guard is dropped. Do not hold two at once.
    ///
    /// candle has one TF32 switch for the whole process. Threads that want the same setting share it, and a thread that
    /// wants the other waits for them.
    pub fn hold(self) -> RwLockReadGuard<'static, bool> {
        static TF32: RwLock<bool> = RwLock::new(false);
        let wanted = self != Self::F32;
        let current = TF32.read().unwrap_or_else(PoisonError::into_inner);
        if *current == wanted {
            return current;
        }
        drop(current);
        let mut setting = TF32.write().unwrap_or_else(PoisonError::into_inner);
        *setting = wanted;
        candle_core::cuda::set_gemm_reduced_precision_f32(wanted);
        RwLockWriteGuard::downgrade(setting)
    }
}

impl Device {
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
