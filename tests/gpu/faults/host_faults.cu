// One planted fault for each rule that reads a trace: host_faults RULE planted|fixed.
// With no arguments it times them all.
// `steady` is a program to compare with itself; planted, its `stencil` does 10% more work.

#include <nvtx3/nvToolsExt.h>

#include <future>
#include <map>
#include <string>
#include <thread>
#include <vector>

#include "harness.cuh"

constexpr int BLOCKS = 1024;
constexpr int THREADS = 256;
constexpr int COUNT = BLOCKS * THREADS;

__device__ void iterate(float* values, int rounds) {
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < COUNT; i += gridDim.x * blockDim.x) {
        float value = values[i];
        for (int round = 0; round < rounds; ++round) value = value * 0.999f + 1.0f;
        values[i] = value;
    }
}

__global__ void relax(float* values, int rounds) { iterate(values, rounds); }
__global__ void stencil(float* values, int rounds) { iterate(values, rounds); }
__global__ void normalize(float* values, int rounds) { iterate(values, rounds); }

void work_on_host(long long ns) {
    for (const long long end = now_ns() + ns; now_ns() < end;) {}
}

void launch_bound(bool planted, float* values) {
    cudaStream_t stream;
    check(cudaStreamCreate(&stream));
    auto launch_all = [&] {
        for (int step = 0; step < 1000; ++step) {
            relax<<<BLOCKS, THREADS, 0, stream>>>(values, 1);
            work_on_host(10'000);  // What a framework spends on an operator.
        }
    };
    if (planted) return measure(launch_all);
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    launch_all();
    check(cudaStreamEndCapture(stream, &graph));
    check(cudaGraphInstantiate(&executable, graph));
    measure([&] { check(cudaGraphLaunch(executable, stream)); });
}

void idle_gap(bool planted, float* values) {
    auto read_batch = [] { std::this_thread::sleep_for(std::chrono::milliseconds(4)); };
    measure([&] {
        std::vector<std::future<void>> batches;
        for (int step = 0; step < 20; ++step) {
            batches.push_back(std::async(planted ? std::launch::deferred : std::launch::async, read_batch));
        }
        for (auto& batch : batches) {
            nvtxRangePushA("load batch");
            batch.get();
            nvtxRangePop();
            relax<<<BLOCKS, THREADS>>>(values, 100'000);
        }
    });
}

void sync_stall(bool planted, float* values) {
    measure([&] {
        for (int step = 0; step < 200; ++step) {
            relax<<<BLOCKS, THREADS>>>(values, 25'000);
            if (planted) check(cudaStreamSynchronize(nullptr));
            work_on_host(100'000);
        }
    });
}

void pageable_copy(bool planted, float* values) {
    constexpr size_t BYTES = 64 << 20;
    std::vector<char> pageable(BYTES, 1);
    char* pinned = nullptr;
    check(cudaMallocHost(&pinned, BYTES));
    char* input = device_array<char>(BYTES);
    measure([&] {
        for (int step = 0; step < 10; ++step) {
            check(cudaMemcpyAsync(input, planted ? pageable.data() : pinned, BYTES, cudaMemcpyHostToDevice));
            relax<<<BLOCKS, THREADS>>>(values, 50'000);
        }
    });
}

void allocation_churn(bool planted, float* values) {
    measure([&] {
        for (int step = 0; step < 50; ++step) {
            float* scratch = values;
            if (planted) check(cudaMalloc(&scratch, 64 << 20));
            relax<<<BLOCKS, THREADS>>>(scratch, 25'000);
            if (planted) check(cudaFree(scratch));
        }
    });
}

void small_grid(bool planted, float* values) {
    measure([&] {
        for (int step = 0; step < 20; ++step) relax<<<planted ? 8 : BLOCKS, THREADS>>>(values, 10'000);
    });
}

void steady(bool planted, float* values) {
    measure([&] {
        for (int step = 0; step < 50; ++step) {
            relax<<<BLOCKS, THREADS>>>(values, 20'000);
            stencil<<<BLOCKS, THREADS>>>(values, planted ? 11'000 : 10'000);
            normalize<<<BLOCKS, THREADS>>>(values, 1'000);
        }
    });
}

int main(int count, char** arguments) {
    const std::map<std::string, void (*)(bool, float*)> programs = {
        {"launch-bound", launch_bound},   {"idle-gap", idle_gap},
        {"sync-stall", sync_stall},       {"pageable-copy", pageable_copy},
        {"small-grid", small_grid},       {"allocation-churn", allocation_churn},
        {"steady", steady},
    };
    if (count != 1 && (count != 3 || !programs.count(arguments[1]))) {
        std::fprintf(stderr, "usage: host_faults [RULE planted|fixed]\n");
        return 2;
    }
    float* values = device_array<float>(COUNT);
    for (const auto& [rule, program] : programs) {
        for (const std::string variant : {"planted", "fixed"}) {
            if (count == 3 && (rule != arguments[1] || variant != arguments[2])) continue;
            std::printf("%s-%s ", rule.c_str(), variant.c_str());
            program(variant == "planted", values);
        }
    }
}
