// Steps that counters must not disturb.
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

static Steps steps{{"collective", collective, true}, {"stream-capture", capture, true}};
