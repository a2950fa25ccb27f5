// Attention over packed sequences of unequal length, after FlashAttention-2 (Dao 2023): no scores are stored, and the
// backward pass computes them again. A block takes 64 rows of one head of one sequence, and each warp 16 of them.

#pragma once

#include "tiles.cuh"

// The rows that a block owns or holds in shared memory, the rows that a warp scores at once, and the largest head.
constexpr int TILE = 64, CHUNK = 32, HEAD = 64;
// Stands for the largest score so far until a query has met a key within its window. With minus infinity in its place,
// the difference of two such scores would not be a number.
constexpr float LOWEST = -3e38f;

// Some of the columns of a wider matrix.
struct Columns {
    Matrix matrix;
    Count stride;
};

// Where each sequence lies: its first query row and its first key row. Both lists end with the total number of rows.
struct Sequences {
    const uint32_t *queries, *keys;
    // For each sequence, how many pairs of a query and a key there are in all earlier ones.
    const uint32_t *pairs;
    Count count, heads;
};

// One head of one sequence.
struct Head {
    int first_query, queries, first_key, keys;
    // Its place among the scores of all heads, which is also its place in the dropout mask.
    size_t first_score;

    INLINE Head(const Sequences &all) {
        int sequence = blockIdx.z;
        first_query = all.queries[sequence], queries = all.queries[sequence + 1] - first_query;
        first_key = all.keys[sequence], keys = all.keys[sequence + 1] - first_key;
        first_score = (size_t)all.pairs[sequence] * all.heads + (size_t)blockIdx.y * queries * keys;
    }
};

struct Attention {
    Sequences sequences;
    // The width of a head, and the numbers of query rows and key rows, counting the padding.
    Count size, query_rows, key_rows;
    // A query attends only to the keys that are at most this far from it.
    Count window;
    Columns query, key, value, out;
    // Added to the unscaled scores, if given.
    const float *bias;
    const Mask *mask;
    // For each query and head: the base-2 logarithm of the softmax's denominator, and `out` times its gradient.
    float *log_sums, *deltas;
    // Backward only. The first `query_tiles` blocks of a head find gradients of queries, and the rest those of keys.
    Columns d_out, d_query, d_key, d_value;
    float *d_bias;
    Count query_tiles;
};

// The columns that belong to this block's head, in `count` rows of a matrix.
template <class P> struct Rows {
    using Cell = typename P::Cell;
    Cell *cells;
    int stride, count, size;

    INLINE Rows(Columns columns, int first, int count, int size)
        : cells(columns.matrix.cells<Cell>() + (size_t)first * columns.stride + blockIdx.y * size),
          stride(columns.stride), count(count), size(size) {}

    // Reads 16 rows as left factors. What lies outside reads as zeros.
    INLINE void read(typename P::Left (&out)[HEAD / 16], int first) const {
        Piece pieces[HEAD / 8];
        UNROLL for (int piece = 0; piece < HEAD / 8; piece++)
            UNROLL for (int cell = 0; cell < 4; cell += 2) {
                int row = first + piece_row(cell), col = 8 * piece + piece_col(0);
                Pack<Cell, 2> pair = {};
                if (row < count && col < size) pair = *(const Pack<Cell, 2> *)(cells + row * stride + col);
                UNROLL for (int k = 0; k < 2; k++)
                    pieces[piece][cell + k] = sizeof(Cell) == 2 ? __uint_as_float((uint32_t)pair[k] << 16) : pair[k];
            }
        UNROLL for (int part = 0; part < HEAD / 16; part++) out[part] = P::left(pieces[2 * part], pieces[2 * part + 1]);
    }

    INLINE void write(const Piece (&pieces)[HEAD / 8], int first) const {
        UNROLL for (int piece = 0; piece < HEAD / 8; piece++)
            UNROLL for (int cell = 0; cell < 4; cell += 2) {
                int row = first + piece_row(cell), col = 8 * piece + piece_col(0);
                if (row >= count || col >= size) continue;
                float low = pieces[piece][cell], high = pieces[piece][cell + 1];
                if (sizeof(Cell) == 2) *(uint32_t *)(cells + row * stride + col) = pack_bf16(low, high);
                else *(Pack<float, 2> *)(cells + row * stride + col) = {{low, high}};
            }
    }

    // Has the whole block copy a tile to shared memory, N cells at a time.
    template <int N> INLINE void share_by(Cell *tile, int first) const {
        constexpr int PER_ROW = HEAD / N, STEP = 128 / PER_ROW;
        int col = threadIdx.x % PER_ROW * N;
        UNROLL for (int nth = 0; nth < TILE / STEP; nth++) {
            int row = nth * STEP + threadIdx.x / PER_ROW;
            Pack<Cell, N> values = {};
            if (first + row < count && col < size) values = *(const Pack<Cell, N> *)(cells + (first + row) * stride + col);
            UNROLL for (int k = 0; k < N; k++) values[k] = P::round(values[k]);
            *(Pack<Cell, N> *)(tile + row * P::PITCH + col) = values;
        }
    }

    INLINE void share(Cell *tile, int first) const {
        if (size % 8 == 0) share_by<16 / sizeof(Cell)>(tile, first);
        else share_by<2>(tile, first);
    }
};

// Zeroes the block's head in the rows that pad a matrix.
INLINE void clear_padding(Columns columns, int first, int end, int size) {
    for (int cell = threadIdx.x; cell < (end - first) * size; cell += blockDim.x)
        columns.matrix.set((size_t)(first + cell / size) * columns.stride + blockIdx.y * size + cell % size, 0);
}

// The product of 16 rows with each of a chunk's rows.
template <class P>
INLINE void score(Piece (&out)[CHUNK / 8], const typename P::Left (&rows)[HEAD / 16], const typename P::Cell *chunk, int size) {
    UNROLL for (int part = 0; part < HEAD / 16; part++)
        UNROLL for (int n = 0; n < CHUNK / 16; n++)
            if (16 * part < size)
                P::template multiply<true>(out[2 * n], out[2 * n + 1], rows[part], chunk + 16 * (n * P::PITCH + part));
}

// Adds a chunk's rows, each with its weight, to 16 rows.
template <class P>
INLINE void weigh(Piece (&out)[HEAD / 8], const Piece (&weights)[CHUNK / 8], const typename P::Cell *chunk, int size) {
    UNROLL for (int n = 0; n < CHUNK / 16; n++) {
        typename P::Left left = P::left(weights[2 * n], weights[2 * n + 1]);
        UNROLL for (int part = 0; part < HEAD / 16; part++)
            if (16 * part < size)
                P::template multiply<false>(out[2 * part], out[2 * part + 1], left, chunk + 16 * (n * P::PITCH + part));
    }
}

template <class P> using Tile = Pack<typename P::Cell, 16 / sizeof(typename P::Cell)>[TILE * P::PITCH * sizeof(typename P::Cell) / 16];

// The tiles that have a row within the window of some row of the tile that starts at `own`.
struct NearTiles {
    int first, end;

    INLINE NearTiles(int own, int window, int rows)
        : first(own > window ? (own - window) / TILE * TILE : 0), end(own + TILE + window < rows ? own + TILE + window : rows) {}
};

INLINE bool is_near(int i, int j, int window) { return (unsigned)(i - j + window) <= 2u * window; }

template <class P> INLINE void attend(const Attention &a) {
    __shared__ Tile<P> shared[2];
    const Sequences &all = a.sequences;
    if (blockIdx.z == (unsigned)all.count) {
        if (blockIdx.x == 0) clear_padding(a.out, all.queries[all.count], a.query_rows, a.size);
        return;
    }
    Head head(all);
    if (blockIdx.x * TILE >= (unsigned)head.queries) return;
    auto *keys = (typename P::Cell *)shared[0], *values = (typename P::Cell *)shared[1];
    int first = blockIdx.x * TILE + warp() * 16;
    float scale = LOG2_E / sqrtf((float)a.size), tops[2] = {LOWEST, LOWEST}, sums[2] = {};
    Mask mask = Mask::at(a.mask);
    typename P::Left queries[HEAD / 16];
    Rows<P>(a.query, head.first_query, head.queries, a.size).read(queries, first);
    Piece out[HEAD / 8] = {};

    NearTiles tiles(blockIdx.x * TILE, a.window, head.keys);
    for (int tile = tiles.first; tile < tiles.end; tile += TILE) {
        __syncthreads();
        Rows<P>(a.key, head.first_key, head.keys, a.size).share(keys, tile);
        Rows<P>(a.value, head.first_key, head.keys, a.size).share(values, tile);
        __syncthreads();
        for (int chunk = 0; chunk < TILE && tile + chunk < head.keys && first < head.queries; chunk += CHUNK) {
            Piece s[CHUNK / 8] = {};
            score<P>(s, queries, keys + chunk * P::PITCH, a.size);
            UNROLL for (int half = 0; half < 2; half++) {
                int query = first + piece_row(2 * half), first_key = tile + chunk + piece_col(0);
                size_t first_score = head.first_score + query * head.keys + first_key;
                float top = tops[half];
                UNROLL for (int nth = 0; nth < CHUNK / 4; nth++) {
                    int step = nth / 2 * 8 + nth % 2;
                    float &cell = s[nth / 2][2 * half + nth % 2];
                    bool is_key = first_key + step < head.keys && is_near(query, first_key + step, a.window);
                    if (a.bias && is_key && query < head.queries) cell += a.bias[first_score + step];
                    cell = is_key ? cell * scale : -INFINITY, top = fmaxf(top, cell);
                }
                // The sums so far are relative to the largest score so far, so a new maximum rescales them.
                top = max_lanes<4>(top);
                float shrink = quick_exp2(tops[half] - top);
                tops[half] = top, sums[half] *= shrink;
                UNROLL for (int nth = 0; nth < HEAD / 4; nth++) out[nth / 2][2 * half + nth % 2] *= shrink;
                UNROLL for (int nth = 0; nth < CHUNK / 4; nth++) {
                    float &cell = s[nth / 2][2 * half + nth % 2];
                    cell = quick_exp2(cell - top), sums[half] += cell;
                    if (a.mask) cell *= mask.factor((uint32_t)first_score + nth / 2 * 8 + nth % 2);
                }
            }
            weigh<P>(out, s, values + chunk * P::PITCH, a.size);
        }
    }
    UNROLL for (int half = 0; half < 2; half++) {
        float sum = sum_lanes<4>(sums[half]), share = 1 / sum;
        UNROLL for (int nth = 0; nth < HEAD / 4; nth++) out[nth / 2][2 * half + nth % 2] *= share;
        int query = first + piece_row(2 * half);
        if (a.log_sums && query < head.queries && lane() % 4 == 0)
            a.log_sums[(size_t)(head.first_query + query) * all.heads + blockIdx.y] = tops[half] + log2f(sum);
    }
    Rows<P>(a.out, head.first_query, head.queries, a.size).write(out, first);
}

// For each query and head, the dot product of the output with its gradient. Eight lanes share each dot product.
KERNEL(attention_deltas, Attention, 256) {
    size_t head = (blockIdx.x * (size_t)blockDim.x + threadIdx.x) / 8;
    float sum = 0;
    UNROLL for (int nth = 0; nth < HEAD / 16; nth++) {
        int col = 16 * nth + lane() % 8 * 2;
        if (col >= a.size) break;
        Pack<float, 2> out = a.out.matrix.load<2>(head * a.size + col), slope = a.d_out.matrix.load<2>(head * a.size + col);
        sum += out[0] * slope[0] + out[1] * slope[1];
    }
    sum = sum_lanes<8>(sum);
    if (lane() % 8 == 0) a.deltas[head] = sum;
}

// The gradients of a tile of keys and values, summed over the queries; or of a tile of queries, summed over the keys.
// Each gradient has one block that writes it, at the price of computing the scores twice.
template <class P, bool KEYS>
INLINE void attention_gradients(const Attention &a, int own_tile, Tile<P> *shared, float *log_sums, float *deltas) {
    Head head(a.sequences);
    Rows<P> query(a.query, head.first_query, head.queries, a.size), d_out(a.d_out, head.first_query, head.queries, a.size);
    Rows<P> key(a.key, head.first_key, head.keys, a.size), value(a.value, head.first_key, head.keys, a.size);
    int own_count = KEYS ? head.keys : head.queries, other_count = KEYS ? head.queries : head.keys;
    if (own_tile >= own_count) return;
    // Queries and keys make the scores. Values and the output's gradient make the gradient of the probabilities.
    auto *scoring = (typename P::Cell *)shared[0], *mixing = (typename P::Cell *)shared[1];
    typename P::Left own_scoring[HEAD / 16], own_mixing[HEAD / 16];
    int first = own_tile + warp() * 16;
    (KEYS ? key : query).read(own_scoring, first), (KEYS ? value : d_out).read(own_mixing, first);
    float scale = 1 / sqrtf((float)a.size);
    Mask mask = Mask::at(a.mask);
    Piece d_scoring[HEAD / 8] = {}, d_value[HEAD / 8] = {};

    NearTiles tiles(own_tile, a.window, other_count);
    for (int tile = tiles.first; tile < tiles.end; tile += TILE) {
        int query_tile = KEYS ? tile : own_tile;
        __syncthreads();
        (KEYS ? query : key).share(scoring, tile), (KEYS ? d_out : value).share(mixing, tile);
        if (threadIdx.x < TILE && (KEYS || tile == tiles.first)) {
            bool is_query = query_tile + (int)threadIdx.x < head.queries;
            size_t place = (size_t)(head.first_query + query_tile + threadIdx.x) * a.sequences.heads + blockIdx.y;
            log_sums[threadIdx.x] = is_query ? a.log_sums[place] : 0, deltas[threadIdx.x] = is_query ? a.deltas[place] : 0;
        }
        __syncthreads();
        for (int chunk = 0; chunk < TILE && tile + chunk < other_count && first < own_count; chunk += CHUNK) {
            Piece s[CHUNK / 8] = {}, dp[CHUNK / 8] = {};
            score<P>(s, own_scoring, scoring + chunk * P::PITCH, a.size);
            score<P>(dp, own_mixing, mixing + chunk * P::PITCH, a.size);
            UNROLL for (int piece = 0; piece < CHUNK / 8; piece++)
                UNROLL for (int cell = 0; cell < 4; cell++) {
                    int own = first + piece_row(cell), other = tile + chunk + 8 * piece + piece_col(cell);
                    int i = KEYS ? other : own, j = KEYS ? own : other, place = i * head.keys + j;
                    bool is_pair = own < own_count && other < other_count && is_near(i, j, a.window);
                    float raw = s[piece][cell];
                    if (a.bias && is_pair) raw += a.bias[head.first_score + place];
                    float p = is_pair ? quick_exp2(raw * (scale * LOG2_E) - log_sums[i - query_tile]) : 0;
                    float kept = mask.factor((uint32_t)head.first_score + place);
                    s[piece][cell] = p * scale * (dp[piece][cell] * kept - deltas[i - query_tile]);
                    dp[piece][cell] = p * kept;
                    if (!KEYS && a.d_bias && is_pair) a.d_bias[head.first_score + place] = s[piece][cell];
                }
            weigh<P>(d_scoring, s, scoring + chunk * P::PITCH, a.size);
            if (KEYS) weigh<P>(d_value, dp, mixing + chunk * P::PITCH, a.size);
        }
    }
    Rows<P>(KEYS ? a.d_key : a.d_query, KEYS ? head.first_key : head.first_query, own_count, a.size).write(d_scoring, first);
    if (KEYS) Rows<P>(a.d_value, head.first_key, head.keys, a.size).write(d_value, first);
}

template <class P> INLINE void attend_backward(const Attention &a) {
    __shared__ Tile<P> shared[2];
    __shared__ float log_sums[TILE], deltas[TILE];
    const Sequences &all = a.sequences;
    int key_tile = (int)blockIdx.x - a.query_tiles;
    if (blockIdx.z < (unsigned)all.count) {
        if (key_tile < 0) attention_gradients<P, false>(a, blockIdx.x * TILE, shared, log_sums, deltas);
        else attention_gradients<P, true>(a, key_tile * TILE, shared, log_sums, deltas);
    } else if (blockIdx.x == 0) {
        clear_padding(a.d_query, all.queries[all.count], a.query_rows, a.size);
    } else if (key_tile == 0) {
        clear_padding(a.d_key, all.keys[all.count], a.key_rows, a.size);
        clear_padding(a.d_value, all.keys[all.count], a.key_rows, a.size);
    }
}

KERNEL(attend_f32, Attention, 128) { attend<F32>(a); }
KERNEL(attend_tf32, Attention, 128) { attend<Tf32>(a); }
KERNEL(attend_bf16, Attention, 128) { attend<Bf16>(a); }
KERNEL(attend_backward_f32, Attention, 128) { attend_backward<F32>(a); }
KERNEL(attend_backward_tf32, Attention, 128) { attend_backward<Tf32>(a); }
KERNEL(attend_backward_bf16, Attention, 128) { attend_backward<Bf16>(a); }
