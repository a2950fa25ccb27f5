// A gated linear unit: the activation of each row's left half, times its right half. A block takes one row.

#include "map.cuh"

struct Gate {
    Count activation, half;
    // Forward, `out` is the result. Backward, `dy` is given, and `out` is the gradient of `x`.
    Matrix out, x, dy;
};

KERNEL(gated_activation, Gate, 256) {
    for (int col = threadIdx.x; col < a.half; col += blockDim.x) {
        size_t result = (size_t)blockIdx.x * a.half + col, left = 2 * result - col, right = left + a.half;
        Pack<float, 1> value[1] = {a.x.load<1>(left)}, slope[1] = {value[0]};
        float gate = a.x.get(right);
        activate_all<false>(a.activation, value, Pack<float, 1>{});
        if (a.dy) {
            float dy = a.dy.get(result);
            activate_all<true>(a.activation, slope, Pack<float, 1>{});
            a.out.set(left, dy * gate * slope[0][0]), a.out.set(right, dy * value[0][0]);
        } else {
            a.out.set(result, value[0][0] * gate);
        }
    }
}
