// What the programs with planted faults share.
#pragma once

#include <cuda_profiler_api.h>
#include <cuda_runtime.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>

inline void check(cudaError_t status) {
    if (status != cudaSuccess) {
        std::fprintf(stderr, "%s\n", cudaGetErrorString(status));
        std::exit(1);
    }
}

template <typename T>
T* device_array(size_t count) {
    T* array = nullptr;
    check(cudaMalloc(&array, count * sizeof(T)));
    check(cudaMemset(array, 0, count * sizeof(T)));
    return array;
}

inline long long now_ns() {
    return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

// Runs `body` once to warm up, then again in the profiler's window, and prints how many
// nanoseconds that took.
template <typename Body>
void measure(Body body) {
    body();
    check(cudaDeviceSynchronize());
    check(cudaProfilerStart());
    const long long start = now_ns();
    body();
    check(cudaDeviceSynchronize());
    std::printf("%lld\n", now_ns() - start);
    check(cudaGetLastError());
    check(cudaProfilerStop());
}
