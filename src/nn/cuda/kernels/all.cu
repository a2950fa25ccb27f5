// Every kernel of the CUDA engine. nvcc compiles this file for a GPU, and the tests compile it for the host.
//
// A cell is one number of a matrix. A warp is 32 threads that run together, and a lane is one of them.
// A kernel takes one struct whose fields are all 64 bits wide, in the order in which the Rust side lists them.
// No kernel uses an atomic operation, so every sum has a fixed order and a trial repeats exactly.

#ifdef __CUDACC__
#include "device.cuh"
#else
#include "host.h"
#endif

#include "matrix.cuh"

#include "attention.cuh"
#include "gate.cuh"
#include "loss.cuh"
#include "lstm.cuh"
#include "map.cuh"
#include "mix.cuh"
#include "norm.cuh"
#include "optimiser.cuh"
#include "relative.cuh"
#include "rotary.cuh"
#include "rows.cuh"
