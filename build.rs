//! With the feature `cuda`, has nvcc compile the engine's kernels. Otherwise it does nothing.

use std::env;
use std::process::Command;

/// Turing, Ampere and Hopper. A later card runs the code of an earlier one of its generation, or compiles the PTX.
const ARCHITECTURES: [&str; 3] = ["75", "80", "90"];

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if env::var_os("CARGO_FEATURE_CUDA").is_none() {
        return;
    }
    println!("cargo::rerun-if-changed=src/nn/cuda/kernels");
    println!("cargo::rerun-if-env-changed=CUDA_COMPUTE_CAP");
    // candle reads the same variable, to build for one kind of card.
    let named = env::var("CUDA_COMPUTE_CAP").map(|name| name.replace('.', ""));
    let architectures = named.as_deref().map_or(ARCHITECTURES.to_vec(), |name| vec![name]);
    let newest = architectures[architectures.len() - 1];

    let mut nvcc = Command::new(env::var_os("NVCC").unwrap_or("nvcc".into()));
    nvcc.args(["-std=c++17", "-O3", "--fatbin", "--threads=0", "src/nn/cuda/kernels/all.cu"]);
    nvcc.args(architectures.iter().map(|name| format!("-gencode=arch=compute_{name},code=sm_{name}")));
    nvcc.arg(format!("-gencode=arch=compute_{newest},code=compute_{newest}"));
    nvcc.arg("-o").arg(format!("{}/kernels.fatbin", env::var("OUT_DIR").expect("cargo sets OUT_DIR")));
    let status = nvcc.status().expect("the feature `cuda` needs the CUDA toolkit's nvcc on the PATH, or in NVCC");
    assert!(status.success(), "nvcc could not compile the kernels");
}
