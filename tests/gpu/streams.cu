// The programs that rocprofv3's own validators expect, for CUDA: streams [per-thread|created|timed].
#include <cuda_runtime.h>
#include <nvtx3/nvToolsExt.h>

#include <cstdio>
#include <cstdlib>
#include <string>
#include <thread>
#include <vector>

constexpr int COUNT = 1 << 16;
constexpr size_t BYTES = COUNT * sizeof(float);

static void check(cudaError_t status) {
    if (status == cudaSuccess) return;
    fprintf(stderr, "%s\n", cudaGetErrorString(status));
    exit(1);
}

template <class Number>
__global__ void scale(Number* values, Number factor) {
    values[blockIdx.x * blockDim.x + threadIdx.x] *= factor;
}

struct Buffers {
    float *host, *device;
    Buffers() { check(cudaMallocHost(&host, BYTES)), check(cudaMalloc(&device, BYTES)); }
    ~Buffers() { cudaFree(device), cudaFreeHost(host); }
    void upload(cudaStream_t stream) { check(cudaMemcpyAsync(device, host, BYTES, cudaMemcpyHostToDevice, stream)); }
    void download(cudaStream_t stream) { check(cudaMemcpyAsync(host, device, BYTES, cudaMemcpyDeviceToHost, stream)); }
    void launch(cudaStream_t stream) { scale<<<COUNT / 256, 256, 0, stream>>>(device, 2.0f); }
};

static cudaStream_t new_stream() {
    cudaStream_t stream;
    check(cudaStreamCreate(&stream));
    return stream;
}

// Nine threads copy twice each: three on the null stream, three on their own, three on created ones.
static void per_thread() {
    std::vector<std::thread> threads;
    for (int thread = 0; thread < 9; thread++)
        threads.emplace_back([thread] {
            const cudaStream_t null = thread == 0 ? nullptr : cudaStreamLegacy;
            const cudaStream_t stream = thread < 3 ? null : thread < 6 ? cudaStreamPerThread : new_stream();
            Buffers buffers;
            buffers.upload(stream), buffers.download(stream);
            check(cudaStreamSynchronize(stream));
        });
    for (auto& thread : threads) thread.join();
}

// One copy on the null stream, then a kernel between two copies on each of eight streams.
static void created() {
    Buffers buffers;
    buffers.upload(nullptr);
    for (int left = 8; left--;) {
        const cudaStream_t stream = new_stream();
        buffers.upload(stream), buffers.launch(stream), buffers.download(stream);
        check(cudaStreamSynchronize(stream));
        check(cudaStreamDestroy(stream));
    }
}

// Two threads time 500 launches each with events, inside ranges.
static void timed() {
    const auto work = [] {
        const cudaStream_t stream = new_stream();
        cudaEvent_t before, after;
        check(cudaEventCreate(&before)), check(cudaEventCreate(&after));
        Buffers buffers;
        check(cudaMemsetAsync(buffers.device, 0, BYTES, stream));
        buffers.upload(stream);
        for (int left = 500; left--;) {
            nvtxRangePushA("iteration");
            check(cudaEventRecord(before, stream)), buffers.launch(stream), check(cudaEventRecord(after, stream));
            nvtxRangePop();
        }
        buffers.download(stream);
        check(cudaStreamSynchronize(stream));
        check(cudaEventDestroy(before)), check(cudaEventDestroy(after));
    };
    const nvtxRangeId_t whole = nvtxRangeStartA("run");
    std::thread other(work);
    work();
    other.join();
    nvtxMarkA("done");
    nvtxRangeEnd(whole);
}

int main(int count, char** words) {
    const std::string name = count > 1 ? words[1] : "timed";
    name == "per-thread" ? per_thread() : name == "created" ? created() : timed();
    check(cudaDeviceSynchronize());
}
