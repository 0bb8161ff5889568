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

constexpr uint64_t QUEUE_WAIT_NS = 5'000'000;

static std::function<void()> once_there_is_room(std::function<void()> work) {
    return [=] {
        gpu::queue_full_until = UINT64_MAX / 2;
        usleep(QUEUE_WAIT_NS / 1000);
        work();
        gpu::queue_full_until = gpu::now();
    };
}

// COUNT [NAME] kernels, launched into a queue that is full.
static void flood(const Step& step) {
    const gpu::Kernel kernel{gpu::keep(step.text(2, "work")), QUEUE_WAIT_NS};
    const cuLaunchKernel_params parameters{nullptr, kernel.blocks, 1, 1, kernel.threads, 1, 1};
    const auto run = once_there_is_room([&] { gpu::run(kernel); });
    for (uint64_t left = step.number(1); left--;)
        runtime_call(RUNTIME(cudaLaunchKernel_v7000), [&] { gpu::call(DRIVER(cuLaunchKernel), run, &parameters, kernel.name); });
}

static void flood_with_fills(const Step& step) {
    const auto fill = once_there_is_room([] { gpu::fill(64, gpu::NULL_STREAM); });
    for (uint64_t left = step.number(1); left--;)
        runtime_call(RUNTIME(cudaMemsetAsync_v3020), [&] { gpu::call(DRIVER(cuMemsetD8_v2), fill); });
}

// A launch that is under way for as long as the block.
static void stuck_launch(const Step& step) {
    const cuLaunchKernel_params parameters{};
    const auto wait = [&] {
        gpu::is_launch_stuck = true;
        perform(step.body);
        gpu::is_launch_stuck = false;
    };
    runtime_call(RUNTIME(cudaLaunchKernel_v7000), [&] { gpu::call(DRIVER(cuLaunchKernel), wait, &parameters, "stuck"); });
}

static Steps steps{
    {"stuck-launch", stuck_launch, true},
    {"flood", flood},
    {"flood-with-fills", flood_with_fills},
    {"collective", collective, true},
    {"stream-capture", capture, true},
};
