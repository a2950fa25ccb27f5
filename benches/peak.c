/* Prints one core's peak FLOP/s: twelve independent chains of fused multiply-adds on its widest vectors.
 * With an argument it never ends, and serves to keep a core busy.
 * Compiled with -DBF16, it times the dot products of AVX-512 BF16, which do two multiply-adds in each lane. */
#include <stdio.h>
#include <time.h>

#if defined(__AVX512F__)
#define LANES 16
#elif defined(__AVX__)
#define LANES 8
#else
#define LANES 4
#endif
#define CHAINS 12
#define ROUNDS 100000000L

typedef float vector __attribute__((vector_size(4 * LANES)));

#ifdef BF16
#include <immintrin.h>
#define LANE_FLOPS 4.0
#define ADVANCE(sum, factor) _mm512_dpbf16_ps(sum, (__m512bh)factor, (__m512bh)factor)
#else
#define LANE_FLOPS 2.0
#define ADVANCE(sum, factor) (sum * factor + factor)
#endif

int main(int count, char **arguments) {
    vector sums[CHAINS], factor = (vector){0} + 0.25f * count, total = {0};
    struct timespec start, end;
    for (int chain = 0; chain < CHAINS; chain++) sums[chain] = factor + (float)chain;
    clock_gettime(CLOCK_MONOTONIC, &start);
    for (long round = 0; round < ROUNDS || count > 1; round++) {
#pragma GCC unroll 12
        for (int chain = 0; chain < CHAINS; chain++) sums[chain] = ADVANCE(sums[chain], factor);
    }
    clock_gettime(CLOCK_MONOTONIC, &end);
    for (int chain = 0; chain < CHAINS; chain++) total += sums[chain];
    double seconds = end.tv_sec - start.tv_sec + (end.tv_nsec - start.tv_nsec) / 1e9;
    printf("%f\n", LANE_FLOPS * LANES * CHAINS * ROUNDS / seconds);
    return total[0] < 0;
}
