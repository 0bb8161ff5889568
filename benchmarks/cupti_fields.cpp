// What CUPTI's user-defined records would save. It traces kernels and the calls that launch or wait, with
// the collector's buffers, and throws the records away. Needs CUPTI 13.4 or later.
// Use: FIELDS=all|chosen CUDA_INJECTION64_PATH=./cupti_fields.so APP
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <cupti.h>
#include <dlfcn.h>
#include <vector>

#define CHECK(call) \
    if (CUptiResult status = call) fprintf(stderr, "%s: error %d\n", #call, status), abort()

static std::atomic<long> bytes;
static CUpti_SubscriberHandle subscriber;

template <class... Rest>
static void CUPTIAPI give(uint8_t** buffer, size_t* size, size_t* max_records, Rest...) {
    *buffer = static_cast<uint8_t*>(malloc(*size = 256 << 10));
    *max_records = 0;
}

static void take(uint8_t* buffer, size_t used) { bytes += used, free(buffer); }

static std::vector<CUpti_CallbackId> main_calls(CUpti_CallbackDomain domain) {
    std::vector<CUpti_CallbackId> ids;
    const char* name;
    // CUPTI refuses calls that are newer than the driver.
    void* driver = dlopen("libcuda.so.1", RTLD_NOW);
    for (CUpti_CallbackId id = 1; id < 2000; id++)
        if (!cuptiGetCallbackName(domain, id, &name) && (strstr(name, "Launch") || strstr(name, "Synchronize")))
            if (domain != CUPTI_CB_DOMAIN_DRIVER_API || dlsym(driver, name)) ids.push_back(id);
    return ids;
}

static void turn_on(CUpti_ActivityAttribute attribute) {
    size_t size = 1;
    uint8_t on = 1;
    CHECK(subscriber ? cuptiActivitySetAttribute_v2(subscriber, attribute, &size, &on)
                     : cuptiActivitySetAttribute(attribute, &size, &on));
}

static void trace_all_fields() {
    turn_on(CUPTI_ACTIVITY_ATTR_PER_THREAD_ACTIVITY_BUFFER);
    CHECK(cuptiActivityRegisterCallbacks(give<>, [](CUcontext, uint32_t, uint8_t* buffer, size_t, size_t used) {
        take(buffer, used);
    }));
    CHECK(cuptiActivityEnable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL));
    for (auto id : main_calls(CUPTI_CB_DOMAIN_RUNTIME_API)) CHECK(cuptiActivityEnableRuntimeApi(id, 1));
    for (auto id : main_calls(CUPTI_CB_DOMAIN_DRIVER_API)) CHECK(cuptiActivityEnableDriverApi(id, 1));
}

static void enable(CUpti_ActivityKind kind, std::vector<int> fields, void* options) {
    CUpti_ActivityFieldSelection selection{sizeof selection, fields.size(), fields.data()};
    CUpti_ActivityConfig config{CUpti_ActivityConfig_STRUCT_SIZE, selection, options};
    CHECK(cuptiActivityEnable_v2(subscriber, kind, &config));
}

static void enable_calls(CUpti_ActivityKind kind, CUpti_CallbackDomain domain) {
    auto ids = main_calls(domain);
    CUpti_ActivityApiCbidOptions allowed{sizeof allowed, ids.data(), ids.size(), 1};
    CUpti_ActivityApiOptions options{sizeof options, &allowed};
    enable(kind, {API_FIELD_KIND, API_FIELD_CBID, API_FIELD_START, API_FIELD_END, API_FIELD_THREAD_ID,
                  API_FIELD_CORRELATION_ID, API_FIELD_RETURN_VALUE}, &options);
}

// Those that a capture keeps.
static void trace_chosen_fields() {
    CHECK(cuptiSubscribe_v2(&subscriber, [](void*, CUpti_CallbackDomain, CUpti_CallbackId, const void*) {}, nullptr, nullptr));
    turn_on(CUPTI_ACTIVITY_ATTR_USER_DEFINED_RECORDS);
    CHECK(cuptiActivityRegisterCallbacks_v2(
        subscriber, give<CUpti_BufferCallbackRequestInfo*>,
        [](uint8_t* buffer, size_t, size_t used, CUpti_BufferCallbackCompleteInfo*) { take(buffer, used); }));
    enable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL,
           {KERNEL_FIELD_KIND, KERNEL_FIELD_REGISTERS_PER_THREAD, KERNEL_FIELD_START, KERNEL_FIELD_END,
            KERNEL_FIELD_DEVICE_ID, KERNEL_FIELD_CONTEXT_ID, KERNEL_FIELD_STREAM_ID, KERNEL_FIELD_GRID_X,
            KERNEL_FIELD_GRID_Y, KERNEL_FIELD_GRID_Z, KERNEL_FIELD_BLOCK_X, KERNEL_FIELD_BLOCK_Y,
            KERNEL_FIELD_BLOCK_Z, KERNEL_FIELD_STATIC_SHARED_MEMORY, KERNEL_FIELD_DYNAMIC_SHARED_MEMORY,
            KERNEL_FIELD_LOCAL_MEMORY_PER_THREAD, KERNEL_FIELD_CORRELATION_ID, KERNEL_FIELD_GRID_ID,
            KERNEL_FIELD_NAME, KERNEL_FIELD_GRAPH_NODE_ID, KERNEL_FIELD_GRAPH_ID}, nullptr);
    enable_calls(CUPTI_ACTIVITY_KIND_RUNTIME, CUPTI_CB_DOMAIN_RUNTIME_API);
    enable_calls(CUPTI_ACTIVITY_KIND_DRIVER, CUPTI_CB_DOMAIN_DRIVER_API);
}

extern "C" int InitializeInjection() {
    strcmp(getenv("FIELDS"), "chosen") ? trace_all_fields() : trace_chosen_fields();
    atexit([] { fprintf(stderr, "%s fields: %ld bytes of records\n", getenv("FIELDS"), bytes.load()); });
    return 1;
}
