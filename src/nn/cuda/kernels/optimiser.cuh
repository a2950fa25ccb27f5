// The end of a step: the gradients of biases and gains, clipping, and AdamW over the flat buffer of all parameters.

// The rows of partial sums that an earlier kernel left, and the gradient that they add up to.
struct PartialSums {
    const float *sums;
    float *gradient;
    Count rows, stride, cols, adds;
};

struct FinishSums { const PartialSums *all; };

KERNEL(finish_sums, FinishSums, 256) {
    PartialSums own = a.all[blockIdx.y];
    if (blockIdx.x * 32 >= (unsigned)own.cols) return;
    int col = blockIdx.x * 32 + lane();
    Pack<float, 1> sum = {};
    for (int row = warp(); row < own.rows && col < own.cols; row += COLUMN_WARPS)
        sum[0] += own.sums[(size_t)row * own.stride + col];
    sum_warps(sum);
    if (warp() == 0 && col < own.cols) own.gradient[col] = own.adds ? own.gradient[col] + sum[0] : sum[0];
}

// Neighbouring cells of the flat buffer that are updated alike.
struct Run {
    uint64_t first, cells;
    Real shrink;
    // Whether the weights have a bf16 copy to update, and whether the gradient must be cleared. A table's must be,
    // because the next step writes only the rows that it reads.
    Count has_copy, clears;
};

struct Update {
    Real step_size, root_correction, clip;
    Count run_count;
    Run runs[1];
};

struct Adam {
    Matrix weights, copy, gradients, moments[2];
    const Update *update;
    // Each block's share of the gradients' squared norm. Null if they are not clipped.
    float *squares;
};

// Calls `work` with the first cell of each pack in this thread's share of a run, and a pack of that size.
template <class Work> INLINE void for_packs(const Run &run, Work work) {
    size_t thread = blockIdx.x * blockDim.x + threadIdx.x;
    for (size_t first = 4 * thread; first + 4 <= run.cells; first += 4 * (size_t)gridDim.x * blockDim.x)
        work(run.first + first, Pack<float, 4>{});
    if (thread < run.cells % 4) work(run.first + run.cells - 1 - thread, Pack<float, 1>{});
}

KERNEL(square_gradients, Adam, 256) {
    const Run *runs = a.update->runs;
    float sum[1] = {};
    for (int nth = 0; nth < a.update->run_count; nth++)
        for_packs(runs[nth], [&](size_t cell, auto g) {
            g = *(const decltype(g) *)(a.gradients.cells<float>() + cell);
            for (float value : g.values) sum[0] += value * value;
        });
    sum_block(sum);
    if (threadIdx.x == 0) a.squares[blockIdx.x] = sum[0];
}

// The constants are those of nn/optimiser.rs.
KERNEL(adam, Adam, 256) {
    float scale = 1, step_size = a.update->step_size, correction = a.update->root_correction;
    if (a.squares) {
        float sum[1] = {};
        for (unsigned block = threadIdx.x; block < gridDim.x; block += blockDim.x) sum[0] += a.squares[block];
        sum_block(sum);
        scale = fminf(a.update->clip / (sqrtf(sum[0]) + 1e-6f), 1);
    }
    const Run *runs = a.update->runs;
    for (int nth = 0; nth < a.update->run_count; nth++) {
        Run run = runs[nth];
        for_packs(run, [&](size_t cell, auto zeros) {
            auto at = [&](Matrix matrix) { return (decltype(zeros) *)(matrix.cells<float>() + cell); };
            auto w = *at(a.weights), g = *at(a.gradients), m = *at(a.moments[0]), v = *at(a.moments[1]);
            UNROLL for (unsigned k = 0; k < sizeof(zeros) / sizeof(float); k++) {
                float slope = g[k] * scale;
                m[k] += (slope - m[k]) * 0.1f;
                v[k] = v[k] * 0.999f + slope * slope * 0.001f;
                w[k] = w[k] * run.shrink - step_size * quick_divide(m[k], sqrtf(v[k]) * correction + 1e-8f);
            }
            *at(a.weights) = w, *at(a.moments[0]) = m, *at(a.moments[1]) = v;
            if (run.has_copy) a.copy.store(cell, w);
            if (run.clears) *at(a.gradients) = zeros;
        });
    }
}
