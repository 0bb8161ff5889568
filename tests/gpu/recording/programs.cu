// Small programs with known answers. The first argument chooses one.
#include <cuda_profiler_api.h>
#include <cuda_runtime.h>
#include <dlfcn.h>
#include <nvtx3/nvToolsExt.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cassert>
#include <csignal>
#include <cstdio>
#include <map>
#include <string>
#include <thread>
#include <vector>

__global__ void inside() {}
__global__ void outside() {}
__global__ void asserts(int* place) { assert(place); }
__global__ void scatters(int* place) { *place = 1; }
__global__ void count_down(cudaGraphConditionalHandle loop, int* left) { cudaGraphSetConditional(loop, --*left > 0); }

static void launch(void (*kernel)(), int count, cudaStream_t stream = 0) {
    while (count--) kernel<<<2, 64, 0, stream>>>();
}

static void streams() {
    char host[64], *device;
    cudaMalloc(&device, sizeof host);
    for (int i = 0; i < 6; i++) cudaMemcpyAsync(device, host, sizeof host, cudaMemcpyHostToDevice, i % 2 ? cudaStreamLegacy : 0);
    std::vector<std::thread> threads;
    for (int i = 0; i < 6; i++)
        threads.emplace_back([&] {
            char own[64];
            cudaMemcpyAsync(device, own, sizeof own, cudaMemcpyHostToDevice, cudaStreamPerThread);
            cudaMemcpyAsync(own, device, sizeof own, cudaMemcpyDeviceToHost, cudaStreamPerThread);
            cudaStreamSynchronize(cudaStreamPerThread);
        });
    for (auto& thread : threads) thread.join();
    for (int used : {1, 0, 1}) {
        cudaStream_t stream;
        cudaStreamCreate(&stream);
        launch(inside, used, stream);
        cudaStreamDestroy(stream);
    }
    cudaMemset(device, 0, sizeof host);
    cudaFree(device);
}

static void windows() {
    for (int round = 0; round < 2; round++) {
        launch(outside, 7);
        cudaProfilerStart();
        nvtxRangePushA("solve");
        launch(inside, 25);
        nvtxRangePop();
        cudaProfilerStop();
    }
    launch(outside, 7);
}

static void steady() {
    for (bool is_first = true;; is_first = false) {
        launch(inside, 100);
        cudaDeviceSynchronize();
        if (is_first) printf("%d\n", getpid()), fflush(stdout);
    }
}

static void children() {
    if (fork() == 0) launch(inside, 10), cudaDeviceSynchronize(), _exit(0);
    if (fork() == 0) execl("/proc/self/exe", "programs", "twenty", nullptr);
    while (wait(nullptr) > 0) {}
    exit(0);
}

static void loop_graph() {
    int *left, rounds = 5;
    cudaMalloc(&left, sizeof rounds);
    cudaMemcpy(left, &rounds, sizeof rounds, cudaMemcpyHostToDevice);
    cudaGraph_t graph;
    cudaGraphCreate(&graph, 0);
    cudaGraphNodeParams node{cudaGraphNodeTypeConditional};
    cudaGraphConditionalHandleCreate(&node.conditional.handle, graph, 1, cudaGraphCondAssignDefault);
    node.conditional.type = cudaGraphCondTypeWhile;
    node.conditional.size = 1;
    cudaGraphNode_t added;
    cudaGraphAddNode(&added, graph, nullptr, nullptr, 0, &node);
    cudaStream_t stream;
    cudaStreamCreate(&stream);
    cudaStreamBeginCaptureToGraph(stream, node.conditional.phGraph_out[0], nullptr, nullptr, 0, cudaStreamCaptureModeGlobal);
    launch(inside, 2, stream);
    count_down<<<1, 1, 0, stream>>>(node.conditional.handle, left);
    cudaStreamEndCapture(stream, nullptr);
    cudaGraphExec_t replay;
    cudaGraphInstantiate(&replay, graph);
    cudaGraphLaunch(replay, stream);
}

static void idle() {
    launch(inside, 1000);
    sleep(2);
}

static void killed_child() {
    if (fork() == 0) launch(inside, 1), cudaDeviceSynchronize(), raise(SIGKILL);
    wait(nullptr);
    exit(0);
}

template <class... Arguments>
static void call_cupti(const char* name, Arguments... values) {
    reinterpret_cast<int (*)(Arguments...)>(dlsym(dlopen("libcupti.so.13", RTLD_NOW | RTLD_NOLOAD), name))(values...);
}

// Takes CUPTI's buffers as JAX and Proton do, past the loader.
static void rival() {
    idle();
    const auto lend = [](void** buffer, size_t* size, size_t* limit) { *buffer = malloc(*size = 1 << 20), *limit = 0; };
    call_cupti("cuptiActivityRegisterCallbacks", +lend, +[](void*, unsigned, void*, size_t, size_t) {});
    launch(outside, 7);
}

// As CUPTI does to itself after a fatal error.
static void finalize() {
    idle();
    call_cupti("cuptiFinalize");
    launch(outside, 7);
}

static void fault(void (*kernel)(int*)) {
    launch(inside, 5);
    cudaDeviceSynchronize();
    kernel<<<1, 1>>>(nullptr);
    launch(inside, 5);
}

int main(int, char** words) {
    const std::map<std::string, void (*)()> programs{
        {"streams", streams},
        {"windows", windows},
        {"steady", steady},
        {"children", children},
        {"loop-graph", loop_graph},
        {"twenty", [] { launch(inside, 20); }},
        {"unsynchronised", [] { launch(inside, 1000), exit(0); }},
        {"abort", [] { idle(), abort(); }},
        {"sudden-abort", [] { launch(inside, 1), cudaDeviceSynchronize(), abort(); }},
        {"sudden-exec", [] { launch(inside, 1), cudaDeviceSynchronize(), (void)execlp("true", "true", nullptr); }},
        {"killed-child", killed_child},
        {"assert", [] { fault(asserts); }},
        {"illegal-access", [] { fault(scatters); }},
        {"rival", rival},
        {"finalize", finalize},
        {"_exit", [] { idle(), _exit(3); }},
        {"exec", [] { idle(), (void)execlp("false", "false", nullptr); }},
    };
    programs.at(words[1])();
    return cudaDeviceSynchronize() != cudaSuccess;
}
