// Operations on each cell: bias, activation, dropout and a change of number format, in one pass.

#pragma once

// In the order of `Activation` in nn/mod.rs.
enum Activation { IDENTITY, GELU, GELU_TANH, RELU, TANH, SWISH };

struct Curve { float value, slope; };

INLINE float sigmoid(float x) { return 1 / (1 + expf(-x)); }

// The formulas are those of nn/fused/activation.rs.
template <int ACTIVATION> INLINE Curve activate(float x) {
    if (ACTIVATION == GELU) {
        float density = 0.3989423f * quick_exp2(-0.5f * LOG2_E * x * x), t = quick_divide(1, fabsf(x) * 0.2316419f + 1);
        float series = (((1.3302745f * t - 1.8212559f) * t + 1.7814779f) * t - 0.35656378f) * t + 0.31938153f;
        float tail = density * t * series, below = x < 0 ? tail : 1 - tail;
        return {x * below, x * density + below};
    }
    if (ACTIVATION == GELU_TANH) {
        const float scale = 1.5957692f, cubic = 0.044715f;
        float gate = sigmoid(scale * x * (x * x * cubic + 1));
        return {x * gate, x * gate * (1 - gate) * scale * (x * x * 3 * cubic + 1) + gate};
    }
    if (ACTIVATION == RELU) return x <= 0 ? Curve{0, 0} : Curve{x, 1};
    if (ACTIVATION == TANH) return {tanhf(x), 1 - tanhf(x) * tanhf(x)};
    if (ACTIVATION == SWISH) return {x * sigmoid(x), x * sigmoid(x) * (1 - sigmoid(x)) + sigmoid(x)};
    return {x, 1};
}

// Replaces each cell with the activation of it plus its bias, or with the slope there.
template <bool SLOPES, int N, int ROWS>
INLINE void activate_all(int activation, Pack<float, N> (&x)[ROWS], const Pack<float, N> &bias) {
#define CASE(name)                                                \
    case name:                                                    \
        UNROLL for (int row = 0; row < ROWS; row++)               \
            UNROLL for (int k = 0; k < N; k++) {                  \
                Curve curve = activate<name>(x[row][k] + bias[k]); \
                x[row][k] = SLOPES ? curve.slope : curve.value;   \
            }                                                     \
        break;
    switch (activation) { CASE(IDENTITY) CASE(GELU) CASE(GELU_TANH) CASE(RELU) CASE(TANH) CASE(SWISH) }
#undef CASE
}

// A block takes MAP_ROWS * COLUMN_WARPS rows, and 32 packs of columns.
constexpr int MAP_ROWS = 4;

struct Map {
    // Forward, `out` is dropout(activation(x + bias)). Backward, it is the gradient of `x`.
    Matrix out, x, bias;
    const Mask *mask;
    Count activation, cols;
    // Backward only: the two parts of the result's gradient, a factor for them, and each block's column sums of `out`.
    Matrix dy[2];
    Real factor;
    Matrix sums;
};

template <int N> INLINE void map_cells(const Map &a) {
    int col = (blockIdx.y * 32 + lane()) * N;
    if (col >= a.cols) return;
    size_t first = (size_t)(blockIdx.x * COLUMN_WARPS + warp()) * MAP_ROWS * a.cols + col;
    Pack<float, N> x[MAP_ROWS];
    a.x.load(x, first, a.cols);
    activate_all<false>(a.activation, x, a.bias.load<N>(col));
    if (a.mask) {
        Mask mask = *a.mask;
        UNROLL for (int row = 0; row < MAP_ROWS; row++)
            UNROLL for (int k = 0; k < N; k++) x[row][k] *= mask.factor(first + row * a.cols + k);
    }
    UNROLL for (int row = 0; row < MAP_ROWS; row++) a.out.store(first + row * a.cols, x[row]);
}

template <int N> INLINE void map_gradients(const Map &a) {
    int col = (blockIdx.y * 32 + lane()) * N;
    size_t first = (size_t)(blockIdx.x * COLUMN_WARPS + warp()) * MAP_ROWS * a.cols + col;
    Pack<float, N> sum = {};
    if (col < a.cols) {
        Pack<float, N> dy[MAP_ROWS], more[MAP_ROWS], slopes[MAP_ROWS];
        a.dy[0].load(dy, first, a.cols), a.dy[1].load(more, first, a.cols), a.x.load(slopes, first, a.cols);
        activate_all<true>(a.activation, slopes, a.bias.load<N>(col));
        if (a.mask) {
            Mask mask = *a.mask;
            UNROLL for (int row = 0; row < MAP_ROWS; row++)
                UNROLL for (int k = 0; k < N; k++) slopes[row][k] *= mask.factor(first + row * a.cols + k);
        }
        UNROLL for (int row = 0; row < MAP_ROWS; row++) {
            UNROLL for (int k = 0; k < N; k++) {
                dy[row][k] = (dy[row][k] + more[row][k]) * slopes[row][k] * a.factor;
                sum[k] += dy[row][k];
            }
            a.out.store(first + row * a.cols, dy[row]);
        }
    }
    if (!a.sums) return;
    sum_warps(sum);
    if (warp() == 0 && col < a.cols) a.sums.store((size_t)blockIdx.x * a.cols + col, sum);
}

KERNEL(map_forward, Map, 256) { BY_WIDTH(map_cells); }
KERNEL(map_backward, Map, 256) { BY_WIDTH(map_gradients); }

struct Copy {
    Matrix to, from;
    Argument<uint64_t> cells;
};

// Copies cells, in the format of `to`. A copy from no matrix writes zeros.
KERNEL(copy_cells, Copy, 256) {
    size_t thread = blockIdx.x * blockDim.x + threadIdx.x, cells = a.cells;
    for (size_t first = 4 * thread; first + 4 <= cells; first += 4 * (size_t)gridDim.x * blockDim.x)
        a.to.store(first, a.from.load<4>(first));
    if (thread < cells % 4) a.to.set(cells - 1 - thread, a.from.get(cells - 1 - thread));
}
