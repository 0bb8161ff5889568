//! NVIDIA microbenchmarks as PTX, which the driver compiles, so that no toolkit is needed.
//!
//! Each is a module with one kernel, `benchmark(buffer, offset_mask, rounds)`, that repeats one kind
//! of instruction. Operands come from a buffer of zeros and results go back to it only if they are
//! not zero, which keeps the compiler from removing the work.

pub const ENTRY: &std::ffi::CStr = c"benchmark";
pub const BLOCK_THREADS: u32 = 256;

/// Enough independent instructions to hide each other's latency.
const CHAINS: usize = 8;
const BYTES_PER_LOAD: usize = 16;
const WARP_THREADS: usize = 32;

pub struct Kernel {
    pub ptx: String,
    /// Bytes or operations of one thread in one round.
    pub work: u64,
}

/// The oldest target and PTX version that have a kernel's instructions.
#[derive(Clone, Copy)]
pub struct Target(&'static str, &'static str);

const MAXWELL: Target = Target("sm_53", "7.0");
pub const AMPERE: Target = Target("sm_80", "7.0");
pub const ADA: Target = Target("sm_89", "8.4");
pub const HOPPER: Target = Target("sm_90", "7.8");
const HOPPER_ONLY: Target = Target("sm_90a", "8.0");

/// `results` registers named `d0`, `d1`, … of `bits` bits start as zero and are kept alive.
#[derive(Default)]
struct Parts {
    bits: u32,
    results: usize,
    before: String,
    round: String,
    after: &'static str,
}

fn repeat(count: usize, line: impl Fn(usize) -> String) -> String {
    (0..count).map(|index| line(index) + "\n").collect()
}

fn vector(count: usize, register: impl Fn(usize) -> String) -> String {
    format!("{{{}}}", (0..count).map(register).collect::<Vec<_>>().join(", "))
}

fn module(Target(target, version): Target, parts: Parts) -> String {
    let Parts { bits, results, before, round, after } = parts;
    let load = repeat(results, |i| format!("ld.global.b{bits} d{i}, [buffer + {}];", 8 * i));
    let fold = repeat(results, |i| format!("or.b{bits} a, a, d{i};"));
    format!(
        ".version {version}
.target {target}
.address_size 64
.visible .entry benchmark(.param .u64 buffer_in, .param .u64 mask_in, .param .u32 rounds_in)
.maxntid {BLOCK_THREADS}, 1, 1
{{
.reg .pred more, keep;
.reg .u32 rounds, thread, block;
.reg .u64 buffer, mask;
.reg .b{bits} a, d<{results}>;
ld.param.u64 buffer, [buffer_in];
ld.param.u64 mask, [mask_in];
ld.param.u32 rounds, [rounds_in];
mov.u32 thread, %tid.x;
mov.u32 block, %ctaid.x;
ld.global.b{bits} a, [buffer + 4096];
{load}{before}
next_round:
{round}sub.u32 rounds, rounds, 1;
setp.ne.u32 more, rounds, 0;
@more bra.uni next_round;
{after}
{fold}setp.ne.b{bits} keep, a, 0;
@keep st.global.b{bits} [buffer], a;
ret;
}}
"
    )
}

/// Fused multiply-adds on `lanes` values of `kind` at once: `f32`, `f64` or `f16x2`.
pub fn multiply_add(kind: &str, lanes: usize) -> Kernel {
    const PER_ROUND: usize = 256;
    let round = repeat(PER_ROUND, |i| format!("fma.rn.{kind} d{0}, d{0}, a, a;", i % CHAINS));
    let bits = if kind == "f64" { 64 } else { 32 };
    let parts = Parts { bits, results: CHAINS, round, ..Parts::default() };
    Kernel { ptx: module(MAXWELL, parts), work: (PER_ROUND * lanes * 2) as u64 }
}

fn loads(before: &str, load: impl Fn(&str) -> String) -> Kernel {
    let values = |i: usize| vector(4, |part| format!("v{}", 4 * i + part));
    let round = repeat(CHAINS, |i| load(&values(i)))
        + &repeat(4 * CHAINS, |i| format!("xor.b32 d{0}, d{0}, v{i};", i % 4));
    let before = format!(".reg .b32 v<{}>;\n{before}", 4 * CHAINS);
    let parts = Parts { bits: 32, results: 4, before, round, ..Parts::default() };
    Kernel { ptx: module(MAXWELL, parts), work: (CHAINS * BYTES_PER_LOAD) as u64 }
}

/// Coalesced loads that walk the buffer and wrap at the mask. `cache` is `ca` to use L1 and `cg` to
/// pass it by. Each block reads a stretch of its own, as long as its rounds need.
pub fn global_loads(cache: &str) -> Kernel {
    let step = BLOCK_THREADS as usize * BYTES_PER_LOAD;
    let before = format!(
        ".reg .u64 offset, address;
mul.wide.u32 offset, block, rounds;
mul.lo.u64 offset, offset, {};
mad.wide.u32 offset, thread, {BYTES_PER_LOAD}, offset;",
        CHAINS * step
    );
    loads(&before, |values| {
        format!(
            "and.b64 offset, offset, mask;
add.u64 address, buffer, offset;
ld.global.{cache}.v4.b32 {values}, [address];
add.u64 offset, offset, {step};"
        )
    })
}

/// Loads of shared memory without bank conflicts.
pub fn shared_loads() -> Kernel {
    let before = format!(
        ".shared .align 16 .b8 tile[{}];
.reg .u32 address;
mov.u32 address, tile;
mad.lo.u32 address, thread, {BYTES_PER_LOAD}, address;
st.volatile.shared.v4.b32 [address], {{a, a, a, a}};",
        BLOCK_THREADS as usize * BYTES_PER_LOAD
    );
    loads(&before, |values| format!("ld.volatile.shared.v4.b32 {values}, [address];"))
}

/// Matrix products of one warp. `types` are those of D, A, B and C, and `bits` the size of an
/// element of A and of D.
pub fn warp_product(
    target: Target,
    [m, n, k]: [usize; 3],
    types: &str,
    bits: [usize; 2],
) -> Kernel {
    const PER_ROUND: usize = 2 * CHAINS;
    let register_bits = bits[0].max(32);
    let registers = |elements: usize, bits: usize| elements * bits / register_bits / WARP_THREADS;
    let operand = |elements| vector(registers(elements, bits[0]), |_| "a".to_owned());
    let (a, b, size) = (operand(m * k), operand(n * k), registers(m * n, bits[1]));
    let round = repeat(PER_ROUND, |i| {
        let d = vector(size, |part| format!("d{}", i % CHAINS * size + part));
        format!("mma.sync.aligned.m{m}n{n}k{k}.row.col.{types} {d}, {a}, {b}, {d};")
    });
    let parts =
        Parts { bits: register_bits as u32, results: CHAINS * size, round, ..Parts::default() };
    Kernel { ptx: module(target, parts), work: (PER_ROUND * 2 * m * n * k / WARP_THREADS) as u64 }
}

/// Hopper's asynchronous products of four warps, the only way to its tensor cores' full rate.
/// `types` are those of D, A and B, and `options` the operands that follow for those types.
pub fn warp_group_product(k: usize, types: &str, options: &str) -> Kernel {
    const PER_ROUND: usize = 8;
    const RESULTS: usize = 128;
    const TILE_BYTES: usize = 32 << 10;
    // Rows of 128 bytes, swizzled, in groups of eight.
    const LAYOUT: u64 = 1 << 62 | (1024 >> 4) << 32 | 1 << 16;
    let step = BLOCK_THREADS as usize * BYTES_PER_LOAD;
    let clear = repeat(TILE_BYTES / step, |i| {
        format!("st.shared.v4.b32 [address + {}], {{a, a, a, a}};", i * step)
    });
    let before = format!(
        ".shared .align 1024 .b8 tile[{TILE_BYTES}];
.reg .u32 address;
.reg .u64 descriptor;
mov.u32 address, tile;
cvt.u64.u32 descriptor, address;
bfe.u64 descriptor, descriptor, 4, 14;
or.b64 descriptor, descriptor, {LAYOUT};
mad.lo.u32 address, thread, {BYTES_PER_LOAD}, address;
{clear}fence.proxy.async;
bar.sync 0;"
    );
    let d = vector(RESULTS, |i| format!("d{i}"));
    let product = format!(
        "wgmma.mma_async.sync.aligned.m64n256k{k}.{types} {d}, descriptor, descriptor, 1{options};\n"
    );
    let round = format!(
        "wgmma.fence.sync.aligned;
{}wgmma.commit_group.sync.aligned;
wgmma.wait_group.sync.aligned 1;\n",
        product.repeat(PER_ROUND)
    );
    let after = "wgmma.wait_group.sync.aligned 0;";
    let parts = Parts { bits: 32, results: RESULTS, before, round, after };
    let work = PER_ROUND * 2 * 64 * 256 * k / (4 * WARP_THREADS);
    Kernel { ptx: module(HOPPER_ONLY, parts), work: work as u64 }
}
