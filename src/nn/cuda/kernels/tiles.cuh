// Products of 16 by 16 tiles by one warp, in each precision.
//
// A warp holds a 16 by 8 piece of a result as the tensor cores do: each lane has two neighbouring cells of the row
// `lane / 4`, and the two cells eight rows below them. The left factor is two such pieces side by side, so one product's
// result is the next one's factor without leaving the registers. The right factor is in shared memory.

using Piece = float[4];

INLINE int piece_row(int cell) { return lane() / 4 + cell / 2 * 8; }
INLINE int piece_col(int cell) { return lane() % 4 * 2 + cell % 2; }

// Ordinary arithmetic, for any card.
struct F32 {
    using Cell = float;
    // The cells in a row of shared memory. The spare ones spread a column over the banks.
    static constexpr int PITCH = 68;
    struct Left { float cells[2][4]; };

    static INLINE Cell round(Cell x) { return x; }
    static INLINE Left left(const Piece &a, const Piece &b) { return {{{a[0], a[1], a[2], a[3]}, {b[0], b[1], b[2], b[3]}}}; }

    template <bool TRANSPOSED> static INLINE float right(const Cell *tile, int k, int col) {
        return TRANSPOSED ? tile[col * PITCH + k] : tile[k * PITCH + col];
    }

    // Adds `left` times `tile`, or times its transpose, to two pieces that lie side by side.
    template <bool TRANSPOSED> static INLINE void multiply(Piece &low, Piece &high, const Left &left, const Cell *tile) {
        for (int holder = 0; holder < 4; holder++)
            UNROLL for (int half = 0; half < 2; half++)
                UNROLL for (int cell = 0; cell < 4; cell++) {
                    float factor = shuffle(left.cells[half][cell], lane() / 4 * 4 + holder);
                    int k = 8 * half + 2 * holder + cell % 2;
                    UNROLL for (int side = 0; side < 2; side++) {
                        low[cell / 2 * 2 + side] += factor * right<TRANSPOSED>(tile, k, piece_col(side));
                        high[cell / 2 * 2 + side] += factor * right<TRANSPOSED>(tile, k, 8 + piece_col(side));
                    }
                }
    }
};

// The instruction wants the columns t and t + 4 where a piece has 2t and 2t + 1. A sum does not depend on the order of
// its terms, so the right factor's rows are simply read in the piece's order.
struct Tf32 : F32 {
    struct Left { uint32_t words[2][4]; };

    static INLINE Cell round(Cell x) { return round_tf32(x); }

    static INLINE Left left(const Piece &a, const Piece &b) {
        auto word = [](float x) { return __float_as_uint(round_tf32(x)); };
        return {{{word(a[0]), word(a[2]), word(a[1]), word(a[3])}, {word(b[0]), word(b[2]), word(b[1]), word(b[3])}}};
    }

    template <bool TRANSPOSED> static INLINE void multiply(Piece &low, Piece &high, const Left &left, const Cell *tile) {
        UNROLL for (int half = 0; half < 2; half++) {
            auto word = [&](int side, int first_col) {
                return __float_as_uint(right<TRANSPOSED>(tile, 8 * half + piece_col(side), first_col + lane() / 4));
            };
            mma_tf32(low, left.words[half], word(0, 0), word(1, 0));
            mma_tf32(high, left.words[half], word(0, 8), word(1, 8));
        }
    }
};

struct Bf16 {
    using Cell = uint16_t;
    static constexpr int PITCH = 72;
    struct Left { uint32_t words[4]; };

    static INLINE Cell round(Cell x) { return x; }

    static INLINE Left left(const Piece &a, const Piece &b) {
        return {{pack_bf16(a[0], a[1]), pack_bf16(a[2], a[3]), pack_bf16(b[0], b[1]), pack_bf16(b[2], b[3])}};
    }

    template <bool TRANSPOSED> static INLINE void multiply(Piece &low, Piece &high, const Left &left, const Cell *tile) {
        // Each eight lanes point at one quarter of the tile.
        int k = lane() / 8 % 2 * 8, col = lane() / 16 * 8, line = lane() % 8;
        uint32_t right[4];
        load_fragments<!TRANSPOSED>(right, TRANSPOSED ? tile + (col + line) * PITCH + k : tile + (k + line) * PITCH + col);
        mma_bf16(low, left.words, right[0], right[1]);
        mma_bf16(high, left.words, right[2], right[3]);
    }
};
