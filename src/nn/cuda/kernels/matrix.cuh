// What the kernels share: matrices of either number format, dropout masks, and sums across threads.

constexpr uint32_t NO_ROW = 0xffffffff;
constexpr float LOG2_E = 1.44269504f;

// A whole number or a float as a kernel's argument.
template <class T> struct alignas(8) Argument {
    T value;
    INLINE operator T() const { return value; }
};
using Count = Argument<int>;
using Real = Argument<float>;

// N neighbouring values, moved by one instruction.
template <class T, int N> struct alignas(sizeof(T) * N) Pack {
    T values[N];
    INLINE T &operator[](int index) { return values[index]; }
    INLINE const T &operator[](int index) const { return values[index]; }
};

// The address of a matrix's first cell, with its lowest bit set if the cells are bf16. Zero stands for no matrix.
struct Matrix {
    uint64_t tagged;

    INLINE explicit operator bool() const { return tagged != 0; }
    INLINE bool is_bf16() const { return tagged & 1; }
    template <class Cell> INLINE Cell *cells() const { return (Cell *)(tagged & ~1ull); }

    // Loads N cells from each of ROWS rows. All loads are issued before any is used. No matrix reads as zeros.
    template <int N, int ROWS> INLINE void load(Pack<float, N> (&out)[ROWS], size_t first, size_t step) const {
        if (!tagged) {
            UNROLL for (int row = 0; row < ROWS; row++) out[row] = {};
        } else if (is_bf16()) {
            Pack<uint16_t, N> raw[ROWS];
            UNROLL for (int row = 0; row < ROWS; row++)
                raw[row] = *(const Pack<uint16_t, N> *)(cells<uint16_t>() + first + row * step);
            UNROLL for (int row = 0; row < ROWS; row++)
                UNROLL for (int k = 0; k < N; k++) out[row][k] = __uint_as_float((uint32_t)raw[row][k] << 16);
        } else {
            UNROLL for (int row = 0; row < ROWS; row++)
                out[row] = *(const Pack<float, N> *)(cells<float>() + first + row * step);
        }
    }

    template <int N> INLINE Pack<float, N> load(size_t first) const {
        Pack<float, N> out[1];
        load(out, first, 0);
        return out[0];
    }

    // A store to no matrix does nothing.
    template <int N> INLINE void store(size_t first, const Pack<float, N> &values) const {
        if (!is_bf16()) {
            if (tagged) *(Pack<float, N> *)(cells<float>() + first) = values;
        } else if constexpr (N == 1) {
            cells<uint16_t>()[first] = (uint16_t)pack_bf16(values[0], 0);
        } else {
            Pack<uint32_t, N / 2> pairs;
            UNROLL for (int k = 0; k < N / 2; k++) pairs[k] = pack_bf16(values[2 * k], values[2 * k + 1]);
            *(Pack<uint32_t, N / 2> *)(cells<uint16_t>() + first) = pairs;
        }
    }

    INLINE float get(size_t cell) const { return load<1>(cell)[0]; }
    INLINE void set(size_t cell, float value) const { store<1>(cell, {{value}}); }
};

// Calls `function<N>(a)` with the widest N that divides `a.cols`.
#define BY_WIDTH(function) (a.cols % 4 == 0 ? function<4>(a) : function<1>(a))

// The same dropout mask as `Mask` in nn/mask.rs.
struct alignas(16) Mask {
    uint32_t keys[2], threshold;
    float kept;

    // A null pointer gives the mask that drops nothing.
    static INLINE Mask at(const Mask *mask) { return mask ? *mask : Mask{{0, 0}, 0, 1}; }

    INLINE float factor(uint32_t index) const {
        uint32_t x = index + keys[0];
        x = (x ^ x >> 16) * 0x7feb352du ^ keys[1];
        x = (x ^ x >> 15) * 0x846ca68bu;
        return x >= threshold ? kept : 0;
    }
};

INLINE int lane() { return threadIdx.x % 32; }
INLINE int warp() { return threadIdx.x / 32; }

// Sums over each group of WIDTH neighbouring lanes. Every lane of a group gets its sum.
template <int WIDTH = 32> INLINE float sum_lanes(float x) {
    UNROLL for (int bits = WIDTH / 2; bits > 0; bits /= 2) x += shuffle_xor(x, bits);
    return x;
}

template <int WIDTH = 32> INLINE float max_lanes(float x) {
    UNROLL for (int bits = WIDTH / 2; bits > 0; bits /= 2) x = fmaxf(x, shuffle_xor(x, bits));
    return x;
}

// Every thread of the block gets the sum of each of the N values.
template <int N> INLINE void sum_block(float (&values)[N]) {
    __shared__ float by_warp[16][N];
    UNROLL for (int k = 0; k < N; k++) values[k] = sum_lanes(values[k]);
    if (blockDim.x == 32) return;
    __syncthreads();
    if (lane() == 0) {
        UNROLL for (int k = 0; k < N; k++) by_warp[warp()][k] = values[k];
    }
    __syncthreads();
    UNROLL for (int k = 0; k < N; k++) values[k] = 0;
    for (unsigned other = 0; other < blockDim.x / 32; other++)
        UNROLL for (int k = 0; k < N; k++) values[k] += by_warp[other][k];
}

// Some kernels give each lane a few columns, and divide the rows among the block's warps. They have this many warps.
constexpr int COLUMN_WARPS = 8;

// Each lane of the first warp gets the sum of that lane's values in all the warps.
template <int N> INLINE void sum_warps(Pack<float, N> &values) {
    __shared__ Pack<float, N> by_warp[COLUMN_WARPS][32];
    by_warp[warp()][lane()] = values;
    __syncthreads();
    if (warp() > 0) return;
    UNROLL for (int other = 1; other < COLUMN_WARPS; other++)
        UNROLL for (int k = 0; k < N; k++) values[k] += by_warp[other][lane()][k];
}
