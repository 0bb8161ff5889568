// Steps whose kernels compute something, alone or in graphs; see `memory.h`.
#include <cstdio>

#include "../app.h"
#include "../graphs.h"
#include "../memory.h"

namespace {

CUdeviceptr cell;
CUgraph source;
CUgraphExec executable;

void check(const std::function<CUresult()>& call) {
    runtime_call(RUNTIME(cudaGetDevice_v3020), [&] {
        if (CUresult status = call()) printf("error %d\n", status);
    });
}

// Later kernels work on a new cell of BYTES, or on one in `pinned` memory.
void new_cell(const Step& step) {
    if (step.text(1) == "pinned") return gpu::add_allocation(cell = 1ull << 38, 8, CU_MEMORYTYPE_HOST);
    check([&] { return cuMemAlloc(&cell, step.number(1, 256)); });
}

gpu::Kernel kernel(const std::string& name, uint64_t duration_ns) {
    return {.name = gpu::keep(name), .duration_ns = duration_ns, .cell = cell};
}

// NAME [NANOSECONDS]
void compute(const Step& step) {
    runtime_call(RUNTIME(cudaLaunchKernel_v7000), [&] { gpu::launch(kernel(step.text(1), step.number(2, 1000))); });
}

// The words are kernels, of which each takes a microsecond more than the last, `copy` or `loop`.
CUgraph graph_of(const Step& step) {
    std::vector<CUgraphNode_st> nodes;
    for (size_t at = 1; at < step.words.size(); at++) {
        const std::string word = step.text(at);
        const auto type = word == "copy" ? CU_GRAPH_NODE_TYPE_MEMCPY : word == "loop" ? CU_GRAPH_NODE_TYPE_CONDITIONAL : CU_GRAPH_NODE_TYPE_KERNEL;
        nodes.push_back({type, kernel(word, 1000 * at)});
    }
    return gpu::new_graph(nodes);
}

CUgraphNode last_node() { return CUgraphNode(uint64_t(source->id) << 32); }

// The last node becomes the kernel NAME.
void set_node(const Step& step) {
    gpu::Kernel changed = kernel(step.text(1), 9000);
    void* arguments[] = {&changed.cell, &changed.duration_ns};
    const CUDA_KERNEL_NODE_PARAMS stated{CUfunction(changed.name), changed.blocks, 1, 1, changed.threads, 1, 1, 0, arguments};
    check([&] { return cuGraphExecKernelNodeSetParams(executable, last_node(), &stated); });
}

void print_cell() { printf("%lu\n", gpu::cell(cell)); }

void print_free_gib(const Step&) {
    size_t free, total;
    check([&] { return cuMemGetInfo(&free, &total); });
    printf("%zu\n", (free + (1 << 20)) >> 30);
}

Steps steps{
    {"cell", new_cell},
    {"compute", compute},
    {"compute-by-driver", [](auto& step) { gpu::launch(kernel(step.text(1), 1000)); }},
    {"print-cell", [](auto&) { print_cell(); }},
    {"print-cell-at-exit", [](auto&) { atexit(print_cell); }},
    {"print-free-gib", print_free_gib},
    {"free-cell", [](auto&) { check([] { return cuMemFree(cell); }); }},
    {"set-variable", [](auto& step) { gpu::cell(gpu::VARIABLE) = step.number(1); }},
    {"unload-module", [](auto&) { check([] { return cuModuleUnload(gpu::MODULE); }); }},
    {"share-memory", [](auto&) { check([] { return gpu::call(DRIVER(cuIpcGetMemHandle)); }); }},
    {"make-graph", [](auto& step) { check([&] { return cuGraphInstantiateWithFlags(&executable, source = graph_of(step), 0); }); }},
    {"destroy-source", [](auto&) { cuGraphDestroy(source); }},
    {"run-graph", [](auto&) { runtime_call(RUNTIME(cudaGraphLaunch_v10000), [] { check([] { return cuGraphLaunch(executable, nullptr); }); }); }},
    {"update-graph", [](auto& step) { check([&] { return cuGraphExecUpdate(executable, graph_of(step), nullptr); }); }},
    {"set-node", set_node},
    {"disable-node", [](auto&) { check([] { return cuGraphNodeSetEnabled(executable, last_node(), 0); }); }},
    {"change-node", [](auto&) { check([] { return cuGraphExecNodeSetParams(executable, last_node(), nullptr); }); }},
};

}  // namespace
