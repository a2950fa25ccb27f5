// Rotary positions, as `Engine::rotate` describes them. A block takes one row.

struct Rotate {
    // A row of `x` is a query, a key and a value. A row of `angles` is a head's cosines and then its sines.
    Matrix out, x, angles;
    Count cols, head_size;
    // 1 for the forward pass, and -1 for the backward pass.
    Real direction;
};

KERNEL(rotate, Rotate, 256) {
    int half = a.head_size / 2, width = a.cols / 3;
    size_t row = (size_t)blockIdx.x * a.cols, angles = (size_t)blockIdx.x * a.head_size;
    // The query and the key together have `width` pairs, and the value has `width` cells to copy.
    for (int pair = threadIdx.x; pair < width; pair += blockDim.x) {
        int k = pair % half;
        size_t cell = row + 2 * (pair - k) + k;
        float cosine = a.angles.get(angles + k), sine = a.angles.get(angles + half + k) * a.direction;
        float first = a.x.get(cell), second = a.x.get(cell + half), value = a.x.get(row + 2 * width + pair);
        a.out.set(cell, first * cosine - second * sine), a.out.set(cell + half, second * cosine + first * sine);
        a.out.set(row + 2 * width + pair, value);
    }
}
