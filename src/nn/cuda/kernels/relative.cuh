// XLNet's relative terms. A matrix product scores each query against every row of a table, and these kernels move
// those scores to and from the pairs of a query and a key that use them. A block takes one head of one sequence.

#include "attention.cuh"

struct Relative {
    Sequences sequences;
    // `by_pair` is in the order of attention's scores, and `by_entry` is [queries, heads, entries].
    float *by_pair, *by_entry;
    // For each pair, its row of the table.
    const uint32_t *index;
    Count entries, adds;

    INLINE float *entries_of(int query) const { return by_entry + ((size_t)query * sequences.heads + blockIdx.y) * entries; }
};

KERNEL(relative_forward, Relative, 128) {
    Head head(a.sequences);
    const uint32_t *index = a.index + a.sequences.pairs[blockIdx.z];
    for (int pair = threadIdx.x; pair < head.queries * head.keys; pair += blockDim.x) {
        float term = a.entries_of(head.first_query + pair / head.keys)[index[pair]];
        float &score = a.by_pair[head.first_score + pair];
        score = a.adds ? score + term : term;
    }
}

// `by_entry` starts as zeros. One thread adds up all of a query's pairs, which fixes their order.
KERNEL(relative_backward, Relative, 128) {
    Head head(a.sequences);
    const uint32_t *index = a.index + a.sequences.pairs[blockIdx.z];
    for (int query = threadIdx.x; query < head.queries; query += blockDim.x)
        for (int pair = query * head.keys; pair < (query + 1) * head.keys; pair++)
            a.entries_of(head.first_query + query)[index[pair]] += a.by_pair[head.first_score + pair];
}
