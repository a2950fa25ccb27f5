// LayerNorm(dropout(x + shift) + residual). A block takes a few rows, and a thread four columns of each.

constexpr int NORM_ROWS = 4, NORM_BACKWARD_ROWS = 8;

struct Norm {
    // `y_bf16` is a second copy of `y` for the products that follow. `standard` is `y` before its gain and bias.
    Matrix y, y_bf16, standard;
    float *scales;
    Matrix x, shift, residual, gain, bias;
    const Mask *mask;
    Real epsilon;
    Count cols;
};

KERNEL(norm_forward, Norm, 512) {
    int cols = a.cols, col = 4 * threadIdx.x;
    size_t first = (size_t)blockIdx.x * NORM_ROWS * cols + col;
    Pack<float, 4> z[NORM_ROWS] = {}, gain = {}, bias = {};
    float means[NORM_ROWS] = {}, squares[NORM_ROWS] = {};
    if (col < cols) {
        Pack<float, 4> x[NORM_ROWS], shift = a.shift.load<4>(col);
        a.residual.load(z, first, cols), a.x.load(x, first, cols);
        gain = a.gain.load<4>(col), bias = a.bias.load<4>(col);
        Mask mask = Mask::at(a.mask);
        UNROLL for (int row = 0; row < NORM_ROWS; row++)
            UNROLL for (int k = 0; k < 4; k++) {
                z[row][k] += (x[row][k] + shift[k]) * mask.factor(first + row * cols + k);
                means[row] += z[row][k];
            }
    }
    sum_block(means);
    if (col < cols) {
        UNROLL for (int row = 0; row < NORM_ROWS; row++)
            UNROLL for (int k = 0; k < 4; k++) {
                z[row][k] -= means[row] / cols;
                squares[row] += z[row][k] * z[row][k];
            }
    }
    sum_block(squares);
    if (col >= cols) return;
    UNROLL for (int row = 0; row < NORM_ROWS; row++) {
        float scale = 1 / sqrtf(squares[row] / cols + a.epsilon);
        Pack<float, 4> y;
        UNROLL for (int k = 0; k < 4; k++) z[row][k] *= scale, y[k] = z[row][k] * gain[k] + bias[k];
        size_t cell = first + row * cols;
        a.y.store(cell, y), a.y_bf16.store(cell, y), a.standard.store(cell, z[row]);
        if (col == 0 && a.scales) a.scales[blockIdx.x * NORM_ROWS + row] = scale;
    }
}

struct NormBackward {
    // For each block, `sums` gets three rows: its shares of the gradients of the gain, the bias and the shift.
    Matrix dx, d_residual, sums, dy[2], standard;
    const float *scales;
    Matrix gain;
    const Mask *mask;
    Count cols;
};

KERNEL(norm_backward, NormBackward, 512) {
    constexpr int ROWS = NORM_BACKWARD_ROWS;
    int cols = a.cols, col = 4 * threadIdx.x;
    size_t first = (size_t)blockIdx.x * ROWS * cols + col, first_sum = (size_t)blockIdx.x * 3 * cols + col;
    Pack<float, 4> dy[ROWS] = {}, z[ROWS] = {};
    // Two numbers for each row: the sum of its gradient, and the dot product of that gradient with the normalised row.
    float moments[2 * ROWS] = {};
    if (col < cols) {
        Pack<float, 4> more[ROWS], gain = a.gain.load<4>(col), d_gain = {}, d_bias = {};
        a.dy[0].load(dy, first, cols), a.dy[1].load(more, first, cols), a.standard.load(z, first, cols);
        UNROLL for (int row = 0; row < ROWS; row++)
            UNROLL for (int k = 0; k < 4; k++) {
                float whole = dy[row][k] + more[row][k];
                d_gain[k] += whole * z[row][k], d_bias[k] += whole, dy[row][k] = whole * gain[k];
                moments[2 * row] += dy[row][k], moments[2 * row + 1] += dy[row][k] * z[row][k];
            }
        a.sums.store(first_sum, d_gain), a.sums.store(first_sum + cols, d_bias);
    }
    sum_block(moments);
    if (col >= cols) return;
    Mask mask = Mask::at(a.mask);
    Pack<float, 4> d_shift = {};
    float share = 1.0f / cols;
    UNROLL for (int row = 0; row < ROWS; row++) {
        float scale = a.scales[blockIdx.x * ROWS + row];
        size_t cell = first + row * cols;
        Pack<float, 4> dz, dx;
        UNROLL for (int k = 0; k < 4; k++) {
            dz[k] = (dy[row][k] - (moments[2 * row] + z[row][k] * moments[2 * row + 1]) * share) * scale;
            dx[k] = dz[k] * mask.factor(cell + k), d_shift[k] += dx[k];
        }
        a.d_residual.store(cell, dz), a.dx.store(cell, dx);
    }
    a.sums.store(first_sum + 2 * cols, d_shift);
}
