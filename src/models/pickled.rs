//! The tensors of a `pytorch_model.bin`, in the formats from before and after PyTorch 1.6.
//!
//! Such a file is a pickle, which Python would run as a program. Here it is only parsed.

use std::path::Path;

use candle_core::{DType, Device, Error, Result, Tensor};
use pytorch_reader::{DType as Stored, PytorchReader};

/// Hands `keep` each tensor of floats with its name, one at a time.
pub fn read(path: &Path, mut keep: impl FnMut(&str, Tensor) -> Result<()>) -> Result<()> {
    for (name, tensor) in PytorchReader::new(path).map_err(Error::msg)?.tensors() {
        let dtype = match tensor.dtype() {
            Stored::F64 => DType::F64,
            Stored::F32 => DType::F32,
            Stored::F16 => DType::F16,
            Stored::BF16 => DType::BF16,
            _ => continue,
        };
        keep(name, Tensor::from_raw_buffer(&tensor.read()?, dtype, tensor.shape(), &Device::Cpu)?)?;
    }
    Ok(())
}
