// Lets the kernels run on a processor, so that they are tested where there is no GPU.
//
// Blocks run one after another. Each thread of a block is a coroutine that runs until it meets a barrier or an
// instruction that involves its whole warp. The layouts of `mma` and `ldmatrix` are those of NVIDIA's PTX manual.

#include <algorithm>
#include <cmath>
#include <csetjmp>
#include <cstdint>
#include <cstring>
#include <memory>
#include <ucontext.h>
#include <vector>

#define KERNEL(name, Arguments, most_threads)                                                       \
    static void name##_body(const Arguments a);                                                     \
    extern "C" const host::Kernel name = {                                                          \
        [](const void *a) { name##_body(*(const Arguments *)a); }, sizeof(Arguments), most_threads}; \
    static void name##_body(const Arguments a)
#define INLINE inline
#define UNROLL
#define __shared__ static thread_local

using std::max;
using std::min;

struct Index { unsigned x, y, z; };
static thread_local Index threadIdx, blockIdx, blockDim, gridDim;

namespace host {

struct Kernel {
    void (*body)(const void *);
    size_t argument_bytes;
    unsigned most_threads;
};

enum Stop { AT_WARP_INSTRUCTION, AT_BARRIER, FINISHED };

struct Thread {
    static constexpr size_t STACK_BYTES = 64 << 10;
    std::unique_ptr<char[]> stack{new char[STACK_BYTES]};
    jmp_buf place;
    Stop stop;
};

// What each lane offers to the others in an instruction of the whole warp.
struct Offer {
    uint32_t words[6];
    const uint16_t *row;
};

struct State {
    std::vector<std::unique_ptr<Thread>> threads;
    Thread *running;
    jmp_buf scheduler;
    const Kernel *kernel;
    const void *arguments;
    // Two sets, because a lane makes its next offer before the later lanes have read its last.
    Offer offers[2][32];
    unsigned round;
};
static thread_local State state;

__attribute__((noinline)) static void pause(Stop stop) {
    state.running->stop = stop;
    if (!_setjmp(state.running->place)) _longjmp(state.scheduler, 1);
}

__attribute__((noinline)) static Stop resume(unsigned thread) {
    threadIdx = {thread, 0, 0};
    state.running = state.threads[thread].get();
    if (!_setjmp(state.scheduler)) _longjmp(state.running->place, 1);
    return state.running->stop;
}

static void run_kernels() {
    for (;;) {
        pause(FINISHED);
        state.kernel->body(state.arguments);
    }
}

__attribute__((noinline)) static void add_thread() {
    state.running = state.threads.emplace_back(new Thread).get();
    ucontext_t context;
    getcontext(&context);
    context.uc_stack = {state.running->stack.get(), 0, Thread::STACK_BYTES};
    makecontext(&context, run_kernels, 0);
    if (!_setjmp(state.scheduler)) setcontext(&context);
}

// False if the threads of a warp or a block part ways at an instruction that needs them all.
static bool run_block() {
    for (;;) {
        Stop block_stop = FINISHED;
        for (unsigned first = 0; first < blockDim.x; first += 32) {
            Stop stop;
            do {
                state.round++;
                stop = resume(first);
                for (unsigned lane = 1; lane < 32; lane++)
                    if (resume(first + lane) != stop) return false;
            } while (stop == AT_WARP_INSTRUCTION);
            if (first > 0 && stop != block_stop) return false;
            block_stop = stop;
        }
        if (block_stop == FINISHED) return true;
    }
}

static const Offer *exchange(Offer own) {
    Offer *offers = state.offers[state.round % 2];
    offers[threadIdx.x % 32] = own;
    pause(AT_WARP_INSTRUCTION);
    return offers;
}

} // namespace host

// Returns what was wrong with the launch, or null.
extern "C" const char *launch(const host::Kernel *kernel, const void *arguments, size_t argument_bytes,
                              const Index *grid, unsigned threads) {
    if (argument_bytes != kernel->argument_bytes) return "the number of arguments is wrong";
    if (threads == 0 || threads % 32 || threads > kernel->most_threads) return "the number of threads is wrong";
    if (!grid->x || !grid->y || !grid->z || max(grid->y, grid->z) > 65535) return "the grid is empty or too large";
    while (host::state.threads.size() < threads) host::add_thread();
    host::state.kernel = kernel, host::state.arguments = arguments, gridDim = *grid, blockDim = {threads, 1, 1};
    for (blockIdx.z = 0; blockIdx.z < grid->z; blockIdx.z++)
        for (blockIdx.y = 0; blockIdx.y < grid->y; blockIdx.y++)
            for (blockIdx.x = 0; blockIdx.x < grid->x; blockIdx.x++)
                if (!host::run_block()) return host::state.threads.clear(), "threads diverged at a barrier";
    return nullptr;
}

inline float __uint_as_float(uint32_t bits) { float x; return memcpy(&x, &bits, 4), x; }
inline uint32_t __float_as_uint(float x) { uint32_t bits; return memcpy(&bits, &x, 4), bits; }
inline void __syncthreads() { host::pause(host::AT_BARRIER); }
inline float quick_divide(float a, float b) { return a / b; }
inline float quick_exp2(float x) { return exp2f(x); }

inline float shuffle(float value, int lane) {
    return __uint_as_float(host::exchange({{__float_as_uint(value)}})[lane].words[0]);
}

inline float shuffle_xor(float value, int bits) { return shuffle(value, threadIdx.x % 32 ^ bits); }

inline uint32_t pack_bf16(float low, float high) {
    auto round = [](float x) {
        uint32_t bits = __float_as_uint(x);
        return std::isnan(x) ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
    };
    return round(low) | round(high) << 16;
}

inline float round_tf32(float x) { return std::isnan(x) ? x : __uint_as_float((__float_as_uint(x) + 0x1000) & ~0x1fff); }

// Adds a 16 by 8 product. A register holds `PER_WORD` neighbours along the summed dimension.
template <int PER_WORD> inline void mma(float (&c)[4], const uint32_t (&a)[4], uint32_t b0, uint32_t b1) {
    const host::Offer *lanes = host::exchange({{a[0], a[1], a[2], a[3], b0, b1}});
    auto number = [](uint32_t word, int k) {
        return __uint_as_float(PER_WORD == 1 ? word & ~0x1fff : k % 2 ? word & ~0xffff : word << 16);
    };
    int group = threadIdx.x % 32 / 4, member = threadIdx.x % 4;
    for (int cell = 0; cell < 4; cell++)
        for (int k = 0; k < 8 * PER_WORD; k++) {
            int col = 2 * member + cell % 2, holder = k / PER_WORD % 4, half = k / PER_WORD / 4;
            c[cell] += number(lanes[4 * group + holder].words[cell / 2 + 2 * half], k) *
                       number(lanes[4 * col + holder].words[4 + half], k);
        }
}

inline void mma_bf16(float (&c)[4], const uint32_t (&a)[4], uint32_t b0, uint32_t b1) { mma<2>(c, a, b0, b1); }
inline void mma_tf32(float (&c)[4], const uint32_t (&a)[4], uint32_t b0, uint32_t b1) { mma<1>(c, a, b0, b1); }

template <bool TRANSPOSE> inline void load_fragments(uint32_t (&out)[4], const uint16_t *row) {
    const host::Offer *lanes = host::exchange({{}, row});
    int group = threadIdx.x % 32 / 4, first = 2 * (threadIdx.x % 4);
    for (int matrix = 0; matrix < 4; matrix++) {
        const host::Offer *rows = lanes + 8 * matrix;
        auto cell = [&](int col) -> uint32_t { return TRANSPOSE ? rows[col].row[group] : rows[group].row[col]; };
        out[matrix] = cell(first) | cell(first + 1) << 16;
    }
}
