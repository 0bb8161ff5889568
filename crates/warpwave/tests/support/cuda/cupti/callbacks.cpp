// The callback API, and the double's tie to the driver's.
#include <atomic>
#include <cstdio>

#include "../cupti.h"

namespace {

// A call is traced only if it is named here.
const gpu::Function FUNCTIONS[] = {
    RUNTIME(cudaGraphUpload_v10000),
    DRIVER(cuGraphExecKernelNodeSetParams_v2), DRIVER(cuGraphExecNodeSetParams), DRIVER(cuGraphExecUpdate_v2),
    DRIVER(cuGraphInstantiateWithFlags), DRIVER(cuGraphNodeSetEnabled), DRIVER(cuIpcGetMemHandle),
    DRIVER(cuMemGetInfo_v2), DRIVER(cuModuleUnload),
    RUNTIME(cudaDeviceSynchronize_v3020), RUNTIME(cudaFree_v3020), RUNTIME(cudaGetDevice_v3020),
    RUNTIME(cudaGraphInstantiate_v12000), RUNTIME(cudaGraphLaunch_v10000), RUNTIME(cudaLaunchKernel_v7000),
    RUNTIME(cudaMalloc_v3020), RUNTIME(cudaMemcpyAsync_v3020), RUNTIME(cudaMemsetAsync_v3020),
    RUNTIME(cudaProfilerStart_v4000), RUNTIME(cudaProfilerStop_v4000), RUNTIME(cudaStreamCreate_v3020),
    DRIVER(cuCtxGetCurrent), DRIVER(cuCtxSynchronize), DRIVER(cuDevicePrimaryCtxRetain), DRIVER(cuGraphLaunch), DRIVER(cuLaunchKernel),
    DRIVER(cuMemAlloc_v2), DRIVER(cuMemcpyDtoH_v2), DRIVER(cuMemcpyHtoD_v2), DRIVER(cuMemFree_v2),
    DRIVER(cuMemsetD8_v2), DRIVER(cuProfilerStart), DRIVER(cuProfilerStop),
    DRIVER(cuMemCreate), DRIVER(cuMemRelease), DRIVER(cuMemMap), DRIVER(cuMemUnmap),
    DRIVER(cuStreamBeginCapture_v2), DRIVER(cuStreamEndCapture),
};

std::atomic<CUpti_CallbackFunc> subscriber;
std::atomic<bool> wanted[CUPTI_CB_DOMAIN_SIZE][2048];

void call_back(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* data) {
    if (const auto callback = subscriber.load(); callback && wanted[domain][id]) callback(nullptr, domain, id, data);
}

void call_back(gpu::Call& call, CUpti_ApiCallbackSite site) {
    const CUpti_CallbackData data{site, call.function.name, call.parameters, &call.status, call.symbol,
                                  gpu::CONTEXT, gpu::CONTEXT_ID, &call.tool_data, call.correlation};
    call_back(call.function.domain, call.function.id, &data);
}

struct Cupti : gpu::Tool {
    void enter(gpu::Call& call) override { call_back(call, CUPTI_API_ENTER); }

    void leave(gpu::Call& call) override {
        call_back(call, CUPTI_API_EXIT);
        cupti::add_call_record(call);
    }

    void resource(CUpti_CallbackIdResource event, void* descriptor) override {
        const CUpti_ResourceData data{gpu::CONTEXT, {}, descriptor};
        call_back(CUPTI_CB_DOMAIN_RESOURCE, event, &data);
    }

    void record(const void* record, size_t bytes, const uint64_t* start) override { cupti::add_record(record, bytes, start); }

    void kernel_ran(const gpu::Kernel& kernel, uint32_t correlation) override {
        for (const auto& observer : cupti::kernel_observers()) observer(kernel, correlation);
    }
} instance;

}  // namespace

std::vector<std::function<void(const gpu::Kernel&, uint32_t)>>& cupti::kernel_observers() {
    static auto& observers = *new std::vector<std::function<void(const gpu::Kernel&, uint32_t)>>;
    return observers;
}

gpu::Tool& cupti::tool() { return instance; }

void cupti::misuse(const char* rule) {
    fprintf(stderr, "CUPTI was misused: %s\n", rule);
    abort();
}

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle* handle, CUpti_CallbackFunc callback, void*) {
    MAY_FAIL;
    CUpti_CallbackFunc none = nullptr;
    if (!subscriber.compare_exchange_strong(none, callback)) return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
    *handle = CUpti_SubscriberHandle(&subscriber);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiUnsubscribe(CUpti_SubscriberHandle) {
    subscriber = nullptr;
    for (auto& domain : wanted)
        for (auto& on : domain) on = false;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiEnableCallback(uint32_t on, CUpti_SubscriberHandle, CUpti_CallbackDomain domain, CUpti_CallbackId id) {
    const unsigned first_unknown = gpu::planted_status("driver-calls");
    if (domain == CUPTI_CB_DOMAIN_DRIVER_API && first_unknown && id >= first_unknown) return CUPTI_ERROR_INVALID_PARAMETER;
    wanted[domain][id] = on;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiGetCallbackName(CUpti_CallbackDomain domain, uint32_t id, const char** name) {
    for (const auto& function : FUNCTIONS)
        if (function.domain == domain && function.id == id) return *name = function.name, CUPTI_SUCCESS;
    return CUPTI_ERROR_INVALID_PARAMETER;
}

CUptiResult cuptiGetVersion(uint32_t* version) {
    *version = gpu::planted_status("version") ?: CUPTI_API_VERSION;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiGetResultString(CUptiResult status, const char** name) {
#define NAME(status) case status: *name = #status; break
    switch (status) {
        NAME(CUPTI_ERROR_INSUFFICIENT_PRIVILEGES);
        NAME(CUPTI_ERROR_INVALID_PARAMETER);
        NAME(CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED);
        NAME(CUPTI_ERROR_NOT_SUPPORTED);
        default: *name = "CUPTI_ERROR_UNKNOWN";
    }
    return CUPTI_SUCCESS;
}

extern "C" int double_fail_fatally() {
    CUpti_StateData data{};
    data.notification = {CUPTI_ERROR_OUT_OF_MEMORY, "The double ran out of luck."};
    call_back(CUPTI_CB_DOMAIN_STATE, CUPTI_CBID_STATE_FATAL_ERROR, &data);
    return cuptiFinalize();
}
