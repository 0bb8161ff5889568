// Steps that use the GPU.
#include "../app.h"

static thread_local uint32_t stream = gpu::NULL_STREAM;
static thread_local uint64_t skew_ns;
static CUdeviceptr allocation;

void runtime_call(gpu::Function function, const std::function<void()>& body, const char* symbol) {
    CUcontext context;
    if (cuInit(0) != CUDA_SUCCESS) exit(98);
    cuDevicePrimaryCtxRetain(&context, 0);
    gpu::call(function, body, nullptr, symbol);
}

// COUNT [NAME [NANOSECONDS [BLOCKS [THREADS]]]]
static gpu::Kernel kernel_of(const Step& step) {
    return {gpu::keep(step.text(2, "work")), step.number(3, 1000), uint32_t(step.number(4, 256)),
            uint32_t(step.number(5, 128)), stream, 0, 0, skew_ns};
}

static void launch(const Step& step) {
    const gpu::Kernel kernel = kernel_of(step);
    for (uint64_t left = step.number(1); left--;)
        runtime_call(RUNTIME(cudaLaunchKernel_v7000), [&] { gpu::launch(kernel); }, kernel.name);
}

// Replays a graph of two nodes that run the same kernel.
static void graph(const Step& step) {
    gpu::Kernel kernel = kernel_of(step);
    kernel.graph = 2;
    runtime_call(RUNTIME(cudaGraphInstantiate_v12000), gpu::new_stream);
    const auto run_nodes = [&] {
        for (uint64_t node : {0, 1}) kernel.graph_node = 2ull << 32 | node, gpu::run(kernel);
    };
    for (uint64_t left = step.number(1); left--;)
        runtime_call(RUNTIME(cudaGraphLaunch_v10000), [&] { gpu::call(DRIVER(cuGraphLaunch), run_nodes); });
}

// null | per-thread | new
static void choose_stream(const Step& step) {
    static thread_local uint32_t per_thread;
    if (step.text(1) == "new") return runtime_call(RUNTIME(cudaStreamCreate_v3020), [] { stream = gpu::new_stream(); });
    if (step.text(1) == "per-thread" && !per_thread) runtime_call(RUNTIME(cudaGetDevice_v3020), [] { per_thread = gpu::new_stream(); });
    stream = step.text(1) == "null" ? gpu::NULL_STREAM : per_thread;
}

static auto copy(CUpti_ActivityMemcpyKind kind) {
    return [=](const Step& step) { runtime_call(RUNTIME(cudaMemcpyAsync_v3020), [&] { gpu::copy(kind, step.number(1), stream); }); };
}

static Steps steps{
    {"launch", launch},
    {"graph", graph},
    {"stream", choose_stream},
    {"upload", copy(CUPTI_ACTIVITY_MEMCPY_KIND_HTOD)},
    {"download", copy(CUPTI_ACTIVITY_MEMCPY_KIND_DTOH)},
    {"memset", [](auto& step) { runtime_call(RUNTIME(cudaMemsetAsync_v3020), [&] { gpu::fill(step.number(1), stream); }); }},
    {"malloc", [](auto& step) { runtime_call(RUNTIME(cudaMalloc_v3020), [&] { cuMemAlloc(&allocation, step.number(1)); }); }},
    {"free", [](auto&) { runtime_call(RUNTIME(cudaFree_v3020), [] { cuMemFree(allocation); }); }},
    {"sync", [](auto&) { runtime_call(RUNTIME(cudaDeviceSynchronize_v3020), cuCtxSynchronize); }},
    {"get-device", [](auto&) { runtime_call(RUNTIME(cudaGetDevice_v3020)); }},
    {"skew", [](auto& step) { skew_ns = step.number(1); }},
    {"profiler-start", [](auto&) { runtime_call(RUNTIME(cudaProfilerStart_v4000), [] { gpu::call(DRIVER(cuProfilerStart)); }); }},
    {"profiler-stop", [](auto&) { runtime_call(RUNTIME(cudaProfilerStop_v4000), [] { gpu::call(DRIVER(cuProfilerStop)); }); }},
};
