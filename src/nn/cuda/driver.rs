//! Loads NVIDIA's driver when it is first called, so that a CUDA build starts on a machine without one, such as a
//! cluster's login node, and simply finds no GPU there.
//!
//! candle links to the driver's library, and a program does not start if a linked library is missing. So this file
//! defines every driver function that candle and the engine call, and passes each call on to the real driver. The
//! linker then drops the library as unused. `.ci/cuda` checks that it did.

use std::sync::LazyLock;

use libloading::Library;

/// `CUDA_ERROR_NO_DEVICE`.
const NO_DEVICE: u32 = 100;

// SAFETY: this is the library that the program would otherwise have loaded as it started.
static DRIVER: LazyLock<Option<Library>> = LazyLock::new(|| unsafe { Library::new("libcuda.so.1") }.ok());

/// Each of these functions takes up to eleven integers or pointers. On Linux, the caller puts those in registers and on
/// its own stack, so passing on eleven words passes on any fewer too.
type Function =
    unsafe extern "C" fn(usize, usize, usize, usize, usize, usize, usize, usize, usize, usize, usize) -> u32;

macro_rules! forward {
    ($($name:ident)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name(
            a: usize, b: usize, c: usize, d: usize, e: usize, f: usize, g: usize, h: usize, i: usize, j: usize, k: usize,
        ) -> u32 {
            // SAFETY: see `Function`. The caller answers for the arguments, as it would to the driver.
            static OWN: LazyLock<Option<Function>> =
                LazyLock::new(|| unsafe { DRIVER.as_ref()?.get(stringify!($name)) }.ok().map(|symbol| *symbol));
            OWN.map_or(NO_DEVICE, |own| unsafe { own(a, b, c, d, e, f, g, h, i, j, k) })
        }
    )*};
}

forward!(
    cuCtxDestroy_v2 cuCtxGetCurrent cuCtxSetCurrent cuCtxSynchronize cuDeviceGet cuDeviceGetAttribute
    cuDevicePrimaryCtxRelease_v2 cuDevicePrimaryCtxRetain cuEventCreate cuEventDestroy_v2 cuEventRecord
    cuEventSynchronize cuGetErrorString cuGraphDestroy cuGraphExecDestroy cuGraphInstantiateWithFlags cuGraphLaunch
    cuInit cuLaunchKernel cuMemAllocAsync cuMemAlloc_v2 cuMemFreeAsync cuMemFreeHost cuMemFree_v2 cuMemGetInfo_v2
    cuMemHostAlloc cuMemcpyDtoDAsync_v2 cuMemcpyDtoHAsync_v2 cuMemcpyHtoDAsync_v2 cuMemcpyPeerAsync cuMemsetD8Async
    cuModuleGetFunction cuModuleLoad cuModuleLoadData cuModuleUnload cuStreamBeginCapture_v2 cuStreamCreate
    cuStreamDestroy_v2 cuStreamEndCapture cuStreamIsCapturing cuStreamSynchronize cuStreamWaitEvent
);
