// The loop of launch_storm.cu in turns: each input line asks for that many launches.
// Usage: launch_turns CORE
// Prints the microseconds that a launch took.
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cuda_runtime.h>
#include <sched.h>

__global__ void empty_kernel() {}

static double launch(long count, cudaStream_t stream) {
    const auto start = std::chrono::steady_clock::now();
    for (long i = 0; i < count; i++) empty_kernel<<<1, 32, 0, stream>>>();
    cudaStreamSynchronize(stream);
    const std::chrono::duration<double, std::micro> elapsed = std::chrono::steady_clock::now() - start;
    return elapsed.count() / count;
}

int main(int, char** argv) {
    cudaStream_t stream;
    cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
    launch(2000, stream);

    // Only now, so that the profiler's threads stay on the other cores.
    cpu_set_t core;
    CPU_ZERO(&core);
    CPU_SET(atoi(argv[1]), &core);
    if (sched_setaffinity(0, sizeof core, &core) != 0) return 1;

    for (long count; scanf("%ld", &count) == 1;) {
        printf("%f\n", launch(count, stream));
        fflush(stdout);
    }
    return cudaGetLastError() != cudaSuccess;
}
