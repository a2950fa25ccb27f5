/* Prints one core's peak FLOP/s: twelve independent chains of fused multiply-adds on its widest vectors.
 * With an argument it never ends, and serves to keep a core busy. */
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
#define ROUNDS 300000000L

typedef float vector __attribute__((vector_size(4 * LANES)));

int main(int count, char **arguments) {
    vector sums[CHAINS], factor = (vector){0} + 0.25f * count, total = {0};
    struct timespec start, end;
    for (int chain = 0; chain < CHAINS; chain++) sums[chain] = factor + (float)chain;
    clock_gettime(CLOCK_MONOTONIC, &start);
    for (long round = 0; round < ROUNDS || count > 1; round++) {
#pragma GCC unroll 12
        for (int chain = 0; chain < CHAINS; chain++) sums[chain] = sums[chain] * factor + factor;
    }
    clock_gettime(CLOCK_MONOTONIC, &end);
    for (int chain = 0; chain < CHAINS; chain++) total += sums[chain];
    printf("%f\n", 2.0 * LANES * CHAINS * ROUNDS / (end.tv_sec - start.tv_sec + (end.tv_nsec - start.tv_nsec) / 1e9));
    return total[0] < 0;
}
