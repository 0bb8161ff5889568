// Steps that counters must not disturb.
#include <unistd.h>

#include "../app.h"
#include "../counting.h"

// The collective runs until the block has ended.
static void collective(const Step& step) {
    gpu::waits_on_peer = true;
    runtime_call(RUNTIME(cudaLaunchKernel_v7000), [&] { gpu::launch({gpu::keep(step.text(1, "ncclDevKernel_AllReduce"))}); });
    perform(step.body);
    gpu::waits_on_peer = false;
}

// Captures one launch, which does not run, and stays in the capture for the block.
static void capture(const Step& step) {
    const cuLaunchKernel_params parameters{};
    gpu::call(DRIVER(cuStreamBeginCapture_v2), [] { gpu::is_capturing = true; });
    gpu::call(DRIVER(cuLaunchKernel), [] {}, &parameters, "captured");
    perform(step.body);
    gpu::call(DRIVER(cuStreamEndCapture), [] { gpu::is_capturing = false; });
}

// COUNT kernels of 5 ms, launched into a queue that is full.
static void flood(const Step& step) {
    const gpu::Kernel kernel{"work", 5'000'000};
    const cuLaunchKernel_params parameters{nullptr, kernel.blocks, 1, 1, kernel.threads, 1, 1};
    const auto wait_and_run = [&] {
        gpu::queue_full_until = UINT64_MAX / 2;
        usleep(kernel.duration_ns / 1000);
        gpu::run(kernel);
        gpu::queue_full_until = gpu::now();
    };
    for (uint64_t left = step.number(1); left--;)
        runtime_call(RUNTIME(cudaLaunchKernel_v7000), [&] { gpu::call(DRIVER(cuLaunchKernel), wait_and_run, &parameters, kernel.name); });
}

static Steps steps{{"flood", flood}, {"collective", collective, true}, {"stream-capture", capture, true}};
