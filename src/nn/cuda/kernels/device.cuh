// The few instructions that the kernels need from a GPU. host.h gives each of them the same meaning on a processor.

#include <cstdint>
#include <cuda_bf16.h>

#define KERNEL(name, Arguments, most_threads) \
    extern "C" __global__ void __launch_bounds__(most_threads) name(const Arguments a)
#define INLINE __device__ __forceinline__
#define UNROLL _Pragma("unroll")

INLINE float shuffle(float value, int lane) { return __shfl_sync(~0u, value, lane); }
INLINE float shuffle_xor(float value, int bits) { return __shfl_xor_sync(~0u, value, bits); }
INLINE float quick_divide(float a, float b) { return __fdividef(a, b); }

INLINE float quick_exp2(float x) {
    asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
}

// Two floats as bf16, the first in the low half.
INLINE uint32_t pack_bf16(float low, float high) {
    __nv_bfloat162 pair = __floats2bfloat162_rn(low, high);
    return *reinterpret_cast<uint32_t *>(&pair);
}

// Cards before sm_80 have no tensor cores for these formats, and are never given a kernel that uses them.
#if __CUDA_ARCH__ >= 800
#define ON_TENSOR_CORES(...) asm volatile(__VA_ARGS__)
#else
#define ON_TENSOR_CORES(...) __trap()
#endif

INLINE float round_tf32(float x) {
    uint32_t bits = 0;
    ON_TENSOR_CORES("cvt.rna.tf32.f32 %0, %1;" : "=r"(bits) : "f"(x));
    return __uint_as_float(bits);
}

#define MMA(shape_and_types)                                                                                      \
    ON_TENSOR_CORES("mma.sync.aligned." shape_and_types " {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};" \
                    : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])                                              \
                    : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1))

INLINE void mma_bf16(float (&c)[4], const uint32_t (&a)[4], uint32_t b0, uint32_t b1) {
    MMA("m16n8k16.row.col.f32.bf16.bf16.f32");
}

INLINE void mma_tf32(float (&c)[4], const uint32_t (&a)[4], uint32_t b0, uint32_t b1) {
    MMA("m16n8k8.row.col.f32.tf32.tf32.f32");
}

#define LDMATRIX(modifier)                                                                       \
    ON_TENSOR_CORES("ldmatrix.sync.aligned.m8n8.x4" modifier ".shared.b16 {%0,%1,%2,%3}, [%4];" \
                    : "=r"(out[0]), "=r"(out[1]), "=r"(out[2]), "=r"(out[3])                     \
                    : "r"((uint32_t)__cvta_generic_to_shared(row))                               \
                    : "memory")

// Loads four 8 by 8 matrices from shared memory. Each lane gives the address of one of their 32 rows.
template <bool TRANSPOSE> INLINE void load_fragments(uint32_t (&out)[4], const uint16_t *row) {
    if (TRANSPOSE) LDMATRIX(".trans");
    else LDMATRIX("");
}
