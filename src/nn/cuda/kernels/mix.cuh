// Several outputs, weighted for each sequence by the softmax of a gate. A block is one warp, and takes one sequence.

struct Mix {
    // Forward, `out` is the mixture. Backward, it is the gradient of the gate.
    Matrix out, gate;
    // The parts, and for the backward pass their gradients after them.
    const Matrix *parts;
    const uint32_t *bounds;
    Count count, cols;
    Matrix dy;
};

KERNEL(mix_forward, Mix, 32) {
    size_t gates = (size_t)blockIdx.x * a.count, end = (size_t)a.bounds[blockIdx.x + 1] * a.cols;
    float all = log_sum(a.gate, gates, a.count, 1);
    for (size_t cell = (size_t)a.bounds[blockIdx.x] * a.cols + lane(); cell < end; cell += 32) {
        float sum = 0;
        for (int part = 0; part < a.count; part++) sum += expf(a.gate.get(gates + part) - all) * a.parts[part].get(cell);
        a.out.set(cell, sum);
    }
}

KERNEL(mix_backward, Mix, 32) {
    size_t gates = (size_t)blockIdx.x * a.count;
    size_t first = (size_t)a.bounds[blockIdx.x] * a.cols + lane(), end = (size_t)a.bounds[blockIdx.x + 1] * a.cols;
    float all = log_sum(a.gate, gates, a.count, 1), mean = 0;
    auto weight = [&](int part) { return expf(a.gate.get(gates + part) - all); };
    auto along = [&](int part) {
        float sum = 0;
        for (size_t cell = first; cell < end; cell += 32) sum += a.dy.get(cell) * a.parts[part].get(cell);
        return sum_lanes(sum);
    };
    for (int part = 0; part < a.count; part++) mean += weight(part) * along(part);
    for (int part = 0; part < a.count; part++) {
        float slope = weight(part) * (along(part) - mean);
        if (lane() == 0) a.out.set(gates + part, slope);
        for (size_t cell = first; cell < end; cell += 32) a.parts[a.count + part].set(cell, weight(part) * a.dy.get(cell));
    }
}
