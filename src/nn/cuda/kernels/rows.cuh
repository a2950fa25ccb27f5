// Operations that move rows about: lookups, their gradients, joins and pooling.

// Set in an index whose row is among those that the trial has trained.
constexpr uint32_t TRAINED = 0x80000000;

struct Lookup {
    Matrix out;
    Count cols;
    struct {
        const uint32_t *index;
        // Weight decay has multiplied every row of `start` by `decayed`, if that is given.
        Matrix start, trained;
        const float *decayed;
    } tables[3];
};

template <int N> INLINE void look_up(const Lookup &a) {
    size_t row = blockIdx.x * COLUMN_WARPS + warp();
    int col = (blockIdx.y * 32 + lane()) * N;
    if (col >= a.cols) return;
    Pack<float, N> sum = {};
    UNROLL for (int nth = 0; nth < 3; nth++) {
        auto table = a.tables[nth];
        uint32_t index = table.index ? table.index[row] : NO_ROW;
        if (index == NO_ROW) continue;
        Matrix source = index & TRAINED ? table.trained : table.start;
        Pack<float, N> values = source.load<N>((size_t)(index & ~TRAINED) * a.cols + col);
        float factor = index & TRAINED || !table.decayed ? 1 : *table.decayed;
        UNROLL for (int k = 0; k < N; k++) sum[k] += values[k] * factor;
    }
    a.out.store(row * a.cols + col, sum);
}

// Each row of `out` is the sum of one row of each table.
KERNEL(lookup, Lookup, 256) { BY_WIDTH(look_up); }

struct Collect {
    Matrix gradient, dy;
    // Group g is the rows `members[bounds[g]]` up to `members[bounds[g + 1]]` of `dy`.
    const uint32_t *bounds, *members;
    Count cols;
    // The rest is for a table. Each group's place among the trained rows, and its row of `start` if that place is new.
    const uint32_t *places, *newcomers;
    Matrix start, trained, moments[2];
    const float *decayed;
};

template <int N> INLINE void collect_group(const Collect &a) {
    uint32_t group = blockIdx.x, place = a.places ? a.places[group] : group;
    if (place == NO_ROW) return;
    int col = (blockIdx.y * 32 + lane()) * N;
    uint32_t first = a.bounds[group], end = a.bounds[group + 1];
    Pack<float, N> sum = {};
    // Four rows at a time, so that a long group does not wait for each load in turn.
    for (uint32_t member = first + warp(); member < end && col < a.cols; member += 4 * COLUMN_WARPS) {
        Pack<float, N> rows[4] = {};
        UNROLL for (int nth = 0; nth < 4; nth++) {
            uint32_t at = member + nth * COLUMN_WARPS;
            if (at < end) rows[nth] = a.dy.load<N>((size_t)a.members[at] * a.cols + col);
        }
        UNROLL for (int k = 0; k < N; k++) sum[k] += (rows[0][k] + rows[1][k]) + (rows[2][k] + rows[3][k]);
    }
    if (end - first > 1) sum_warps(sum);
    if (warp() > 0 || col >= a.cols) return;
    size_t cell = (size_t)place * a.cols + col;
    if (a.places && a.newcomers[group] == NO_ROW) {
        Pack<float, N> held = a.gradient.load<N>(cell);
        UNROLL for (int k = 0; k < N; k++) sum[k] += held[k];
    } else if (a.places) {
        Pack<float, N> values = a.start.load<N>((size_t)a.newcomers[group] * a.cols + col);
        UNROLL for (int k = 0; k < N; k++) values[k] *= *a.decayed;
        a.trained.store(cell, values), a.moments[0].store<N>(cell, {}), a.moments[1].store<N>(cell, {});
    }
    a.gradient.store(cell, sum);
}

// The gradient of a lookup: for each row that was read, the sum over the places that read it.
KERNEL(collect, Collect, 256) { BY_WIDTH(collect_group); }

struct CopyColumns {
    Matrix to;
    Count to_stride;
    Matrix from;
    Count from_stride, cols;
};

KERNEL(copy_columns, CopyColumns, 128) {
    for (int col = threadIdx.x; col < a.cols; col += blockDim.x)
        a.to.set((size_t)blockIdx.x * a.to_stride + col, a.from.get((size_t)blockIdx.x * a.from_stride + col));
}

struct Pool {
    // Forward, `out` gets each sequence's maxima or means. Backward, `dy` is given, and `out` is the gradient of `x`.
    Matrix out, x, dy;
    const uint32_t *bounds;
    Count cols;
};

KERNEL(max_pool, Pool, 128) {
    size_t cols = a.cols, sequence = blockIdx.x;
    for (size_t col = threadIdx.x; col < cols; col += blockDim.x) {
        size_t winner = a.bounds[sequence];
        float top = a.x.get(winner * cols + col);
        for (size_t row = winner + 1; row < a.bounds[sequence + 1]; row++) {
            float value = a.x.get(row * cols + col);
            if (value > top) top = value, winner = row;
        }
        if (a.dy) a.out.set(winner * cols + col, a.dy.get(sequence * cols + col));
        else a.out.set(sequence * cols + col, top);
    }
}

KERNEL(mean_pool, Pool, 128) {
    size_t cols = a.cols, sequence = blockIdx.x, first = a.bounds[sequence], end = a.bounds[sequence + 1];
    float share = 1.0f / (end - first);
    for (size_t col = threadIdx.x; col < cols; col += blockDim.x) {
        if (a.dy) {
            float slope = a.dy.get(sequence * cols + col) * share;
            for (size_t row = first; row < end; row++) a.out.set(row * cols + col, slope);
        } else {
            float sum = 0;
            for (size_t row = first; row < end; row++) sum += a.x.get(row * cols + col);
            a.out.set(sequence * cols + col, sum * share);
        }
    }
}
