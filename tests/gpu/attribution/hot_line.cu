// Two kernels with one planted hot line each, marked with the stall that it must show.

#include <cstdio>
#include <cstdlib>
#include <vector>

__global__ void chase(const unsigned* next, unsigned* out, int steps) {
    unsigned at = (blockIdx.x * blockDim.x + threadIdx.x) * 64;
    for (int step = 0; step < steps; ++step) at = next[at];  // hot: long_scoreboard
    out[blockIdx.x * blockDim.x + threadIdx.x] = at;
}

__global__ void nap(unsigned* out, int steps) {
    unsigned id = blockIdx.x * blockDim.x + threadIdx.x;
    for (int step = 0; step < steps; ++step) __nanosleep(1000);  // hot: sleeping
    out[id] = id;
}

int main(int argc, char** argv) {
    const int launches = argc > 1 ? std::atoi(argv[1]) : 10;
    const unsigned size = 1u << 24;
    std::vector<unsigned> links(size);
    for (unsigned at = 0; at < size; ++at) links[at] = (at * 1664525u + 1013904223u) % size;

    unsigned *next, *out;
    cudaMalloc(&next, size * sizeof(unsigned));
    cudaMalloc(&out, size * sizeof(unsigned));
    cudaMemcpy(next, links.data(), size * sizeof(unsigned), cudaMemcpyHostToDevice);
    for (int launch = 0; launch < launches; ++launch) {
        chase<<<264, 64>>>(next, out, 2000);
        nap<<<264, 64>>>(out, 1000);
    }
    const cudaError_t status = cudaDeviceSynchronize();
    std::puts(cudaGetErrorName(status));
    return status != cudaSuccess;
}
