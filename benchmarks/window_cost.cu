// Times a launch-bound loop before, during and after two windows, which are NVTX ranges named `window`.
// Usage: window_cost launches|graphs [steps in the first window = 2000]
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <cuda_runtime.h>
#include <nvtx3/nvToolsExt.h>
#include <vector>

constexpr int KERNELS_PER_STEP = 50, STEPS = 2000;

__global__ void empty_kernel() {}

static cudaStream_t stream;
static cudaGraphExec_t replay;

static void launch_step() {
    for (int i = 0; i < KERNELS_PER_STEP; i++) empty_kernel<<<1, 32, 0, stream>>>();
}

static double now_us() {
    return std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

// The first step's time includes `change`, which opens or closes a window.
static void phase(const char* name, int steps, void (*change)()) {
    std::vector<double> times;
    for (int step = 0; step < steps; step++) {
        const double start = now_us();
        if (step == 0) change();
        replay ? void(cudaGraphLaunch(replay, stream)) : launch_step();
        cudaStreamSynchronize(stream);
        times.push_back(now_us() - start);
    }
    std::sort(times.begin(), times.end());
    printf("%s_us=%.2f %s_longest_ms=%.2f ", name, times[steps / 2], name, times.back() / 1e3);
}

int main(int argc, char** argv) {
    cudaStreamCreate(&stream);
    if (!strcmp(argv[1], "graphs")) {
        cudaGraph_t graph;
        cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
        launch_step();
        cudaStreamEndCapture(stream, &graph);
        cudaGraphInstantiate(&replay, graph);
    }
    const auto open = [] { nvtxRangePushA("window"); };
    const auto close = [] { nvtxRangePop(); };
    phase("warm_up", STEPS / 4, [] {});
    phase("before", STEPS, [] {});
    phase("during", argc > 2 ? atoi(argv[2]) : STEPS, open);
    phase("after", STEPS, close);
    phase("second", STEPS / 4, open);
    phase("last", STEPS, close);
    puts("");
    return cudaGetLastError() != cudaSuccess;
}
