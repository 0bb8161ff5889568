// The microbenchmarks behind an AMD GPU's roofs. Macros that precede this text pick one, and its types.
// Nothing is included, so that any Clang with the AMDGPU target compiles it.

#define VECTOR(type, lanes) type __attribute__((ext_vector_type(lanes)))
#define KERNEL extern "C" __attribute__((global, amdgpu_flat_work_group_size(THREADS, THREADS))) void
#define UNROLLED(index, count) _Pragma("unroll") for (unsigned index = 0; index < count; ++index)
#define ROUNDS _Pragma("nounroll") for (unsigned round = 0; round < rounds; ++round)
#define THREAD __builtin_amdgcn_workitem_id_x()

typedef VECTOR(unsigned, 4) Chunk;

#if defined(READ_MEMORY)
// Each block reads pages of THREADS chunks, `step` pages apart, from a working set that wraps around.
KERNEL roof(Chunk* data, unsigned rounds, unsigned page_mask, unsigned step, unsigned spread) {
    unsigned page = (unsigned long)__builtin_amdgcn_workgroup_id_x() * spread >> 8;
    Chunk all = 0;
    ROUNDS UNROLLED(load, PER_ROUND) {
        all ^= data[(page & page_mask) * THREADS + THREAD];
        page += step;
    }
    // Never true, as every word of the data is the same, but the compiler cannot know.
    if ((all.x ^ all.y) + (all.z ^ all.w)) data[THREAD] = all;
}

#elif defined(READ_LDS)
KERNEL roof(Chunk* data, unsigned rounds) {
    static __attribute__((shared)) Chunk tile[PER_ROUND][THREADS];
    UNROLLED(row, PER_ROUND) tile[row][THREAD] = data[THREAD] + row;
    Chunk all = 0;
    ROUNDS {
        // Without this the compiler keeps the tile in registers.
        asm volatile("" : : "v"((unsigned)(unsigned long)tile) : "memory");
        UNROLLED(row, PER_ROUND) all ^= tile[row][THREAD];
    }
    data[THREAD] = all;
}

#else
// Independent chains of `OPERATION(a, b, c)`, so that none waits for its own last result.
typedef OPERAND Operand;
typedef ACCUMULATOR Accumulator;

KERNEL roof(Accumulator* data, unsigned rounds) {
    Operand a[CHAINS], b[CHAINS];
    Accumulator c[CHAINS];
    UNROLLED(chain, CHAINS) {
        a[chain] = ((Operand*)data)[chain * THREADS + THREAD];
        b[chain] = ((Operand*)data)[(CHAINS + chain) * THREADS + THREAD];
        c[chain] = data[(2 * CHAINS + chain) * THREADS + THREAD];
    }
    ROUNDS UNROLLED(index, PER_ROUND) {
        const unsigned chain = index % CHAINS;
        c[chain] = OPERATION(a[chain], b[chain], c[chain]);
    }
    // Past what any block reads, so that every launch computes on the same values.
    UNROLLED(chain, CHAINS) data[(32 * CHAINS + chain) * THREADS + THREAD] = c[chain];
}
#endif
