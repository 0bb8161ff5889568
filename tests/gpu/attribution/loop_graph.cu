// A graph whose while-node runs three kernels five times.

#include <cstdio>

__device__ int rounds;

__global__ void first() {}
__global__ void second() {}
__global__ void third(cudaGraphConditionalHandle again) { cudaGraphSetConditional(again, ++rounds < 5); }

int main() {
    cudaGraph_t graph;
    cudaGraphCreate(&graph, 0);
    cudaGraphConditionalHandle again;
    cudaGraphConditionalHandleCreate(&again, graph, 1, cudaGraphCondAssignDefault);
    cudaGraphNodeParams loop = {cudaGraphNodeTypeConditional};
    loop.conditional.handle = again;
    loop.conditional.type = cudaGraphCondTypeWhile;
    loop.conditional.size = 1;
    cudaGraphNode_t node;
    cudaGraphAddNode(&node, graph, nullptr, nullptr, 0, &loop);

    cudaStream_t stream;
    cudaStreamCreate(&stream);
    cudaStreamBeginCaptureToGraph(stream, loop.conditional.phGraph_out[0], nullptr, nullptr, 0,
                                  cudaStreamCaptureModeRelaxed);
    first<<<1, 1, 0, stream>>>();
    second<<<1, 1, 0, stream>>>();
    third<<<1, 1, 0, stream>>>(again);
    cudaStreamEndCapture(stream, nullptr);

    cudaGraphExec_t executable;
    cudaGraphInstantiate(&executable, graph, 0);
    cudaGraphLaunch(executable, stream);
    const cudaError_t status = cudaStreamSynchronize(stream);
    std::puts(cudaGetErrorName(status));
    return status != cudaSuccess;
}
