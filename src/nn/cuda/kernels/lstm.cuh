// The recurrence of an LSTM. A block walks along one sequence, with the recurrent weights in its registers.

#include "map.cuh"

constexpr int MOST_UNITS = 64;

struct Lstm {
    // Forward, `out` is the hidden states and `in` the inputs' share of the gates. Backward, `out` is the gradient of
    // the gates and `in` that of the hidden states.
    Matrix out, in;
    const float *recurrent;
    // By row: the gates after their activations, and the state that the step started from.
    float *gates, *hidden_before, *cell_before;
    const uint32_t *bounds;
    Count units, reverse;

    INLINE int length() const { return bounds[blockIdx.x + 1] - bounds[blockIdx.x]; }
    INLINE size_t row(int time) const { return bounds[blockIdx.x] + (reverse ? length() - 1 - time : time); }
};

KERNEL(lstm_forward, Lstm, 4 * MOST_UNITS) {
    __shared__ float hidden[MOST_UNITS], gates[4 * MOST_UNITS];
    int units = a.units, own = threadIdx.x;
    float weights[MOST_UNITS], cell = 0;
    UNROLL for (int k = 0; k < MOST_UNITS; k++) weights[k] = own < 4 * units && k < units ? a.recurrent[own * units + k] : 0;
    if (own < MOST_UNITS) hidden[own] = 0;
    for (int time = 0; time < a.length(); time++) {
        size_t row = a.row(time);
        __syncthreads();
        if (own < 4 * units) {
            float sum = a.in.get(row * 4 * units + own);
            UNROLL for (int k = 0; k < MOST_UNITS; k++) sum += weights[k] * hidden[k];
            a.gates[row * 4 * units + own] = gates[own] = own / units == 2 ? tanhf(sum) : sigmoid(sum);
        }
        __syncthreads();
        if (own < units) {
            a.hidden_before[row * units + own] = hidden[own], a.cell_before[row * units + own] = cell;
            cell = gates[units + own] * cell + gates[own] * gates[2 * units + own];
            hidden[own] = gates[3 * units + own] * tanhf(cell);
            a.out.set(row * units + own, hidden[own]);
        }
    }
}

KERNEL(lstm_backward, Lstm, 4 * MOST_UNITS) {
    // By gate and unit: the gate's gradient, and its share of the gradient of the hidden state before.
    __shared__ float d_gates[4][MOST_UNITS], shares[4][MOST_UNITS];
    int units = a.units, gate = threadIdx.x / MOST_UNITS, unit = threadIdx.x % MOST_UNITS;
    float weights[MOST_UNITS], d_cell = 0;
    UNROLL for (int k = 0; k < MOST_UNITS; k++)
        weights[k] = unit < units && k < units ? a.recurrent[(gate * units + k) * units + unit] : 0;
    d_gates[gate][unit] = shares[gate][unit] = 0;
    for (int time = a.length() - 1; time >= 0; time--) {
        size_t row = a.row(time);
        __syncthreads();
        if (gate == 0 && unit < units) {
            const float *gates = a.gates + row * 4 * units + unit;
            float input = gates[0], forget = gates[units], fresh = gates[2 * units], output = gates[3 * units];
            float before = a.cell_before[row * units + unit], squashed = tanhf(forget * before + input * fresh);
            float dh = a.in.get(row * units + unit) + shares[0][unit] + shares[1][unit] + shares[2][unit] + shares[3][unit];
            float d_state = d_cell + dh * output * (1 - squashed * squashed);
            d_gates[0][unit] = d_state * fresh * input * (1 - input);
            d_gates[1][unit] = d_state * before * forget * (1 - forget);
            d_gates[2][unit] = d_state * input * (1 - fresh * fresh);
            d_gates[3][unit] = dh * squashed * output * (1 - output);
            d_cell = d_state * forget;
        }
        __syncthreads();
        if (unit < units) a.out.set((row * 4 + gate) * units + unit, d_gates[gate][unit]);
        float sum = 0;
        UNROLL for (int k = 0; k < MOST_UNITS; k++) sum += weights[k] * d_gates[gate][k];
        shares[gate][unit] = sum;
    }
}
