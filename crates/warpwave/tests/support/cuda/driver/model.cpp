#include <time.h>

#include <atomic>
#include <cstring>
#include <map>
#include <mutex>
#include <set>
#include <thread>
#include <utility>

#include "../memory.h"

namespace gpu {

Tool* tool;
std::atomic<bool> has_context;
std::atomic<uint32_t> calls;
std::atomic<uint64_t> flushes;
thread_local uint64_t kernel_start;
thread_local CUresult status;
std::atomic<uint64_t> fault_time = UINT64_MAX;

extern "C" uint64_t double_flushes() { return flushes; }

static std::mutex mutex;
static auto& busy_until = *new std::map<uint32_t, uint64_t>;
static thread_local uint32_t current_correlation;

uint64_t now() {
    timespec time;
    clock_gettime(CLOCK_BOOTTIME, &time);
    return time.tv_sec * 1'000'000'000ull + time.tv_nsec;
}

uint32_t correlation() { return current_correlation; }

CUresult call(Function function, const std::function<void()>& body, const void* parameters, const char* symbol) {
    const bool is_nested = current_correlation != 0;
    if (!is_nested) current_correlation = ++calls;
    // What a tool calls from the callback of the program's own driver call is recorded.
    static thread_local bool is_in_such_callback;
    const bool is_of_tool = std::exchange(is_in_such_callback, false);
    const bool is_direct = !is_nested && function.domain == CUPTI_CB_DOMAIN_DRIVER_API;
    Call call{function, parameters, symbol, current_correlation, is_nested && !is_of_tool, now(), 0};
    is_in_such_callback = is_direct;
    if (tool) tool->enter(call);
    is_in_such_callback = false;
    status = CUDA_SUCCESS;
    body();
    call.status = has_faulted() ? CUDA_ERROR_ILLEGAL_ADDRESS : status;
    is_in_such_callback = is_direct;
    if (tool) tool->leave(call);
    is_in_such_callback = is_of_tool;
    status = is_nested ? call.status : CUDA_SUCCESS;
    if (!is_nested) current_correlation = 0;
    return call.status;
}

const char* keep(const std::string& text) {
    static auto& kept = *new std::set<std::string>;
    std::lock_guard lock(mutex);
    return kept.insert(text).first->c_str();
}

int planted_status(const char* function) {
    static const char* plan = getenv("CUDA_DOUBLE_FAILS");
    const char* entry = plan ? strstr(plan, (function + std::string("=")).c_str()) : nullptr;
    return entry ? atoi(entry + strlen(function) + 1) : 0;
}

template <class Record>
static void report(const Record& record, const uint64_t* start = nullptr) {
    if (tool) tool->record(&record, sizeof record, start);
}

template <class Record>
static Record schedule(CUpti_ActivityKind kind, uint32_t stream, uint64_t duration_ns) {
    Record record{};
    record.kind = kind;
    record.contextId = CONTEXT_ID;
    record.streamId = stream;
    record.correlationId = correlation();
    std::lock_guard lock(mutex);
    record.start = std::max(now() + 2000, busy_until[stream]);
    record.end = busy_until[stream] = record.start + duration_ns;
    return record;
}

void describe_device() {
    CUpti_ActivityDevice5 device{};
    device.kind = CUPTI_ACTIVITY_KIND_DEVICE;
    device.name = "Test double";
    device.isCudaVisible = 1;
    device.computeCapabilityMajor = architecture() / 10;
    device.computeCapabilityMinor = architecture() % 10;
    cuDeviceGetUuid(&device.uuid, 0);
    device.numMultiprocessors = 132;
    device.numThreadsPerWarp = 32;
    device.maxWarpsPerMultiprocessor = 64;
    device.maxBlocksPerMultiprocessor = 32;
    device.maxRegistersPerMultiprocessor = 65536;
    device.maxSharedMemoryPerMultiprocessor = 228 << 10;
    device.coreClockRate = 1'980'000;
    device.globalMemorySize = 80ull << 30;
    device.globalMemoryBandwidth = 3'000'000'000;
    device.l2CacheSize = 50 << 20;
    report(device);
}

uint32_t new_stream() {
    static std::atomic<uint32_t> streams;
    CUpti_ActivityStream stream{};
    stream.kind = CUPTI_ACTIVITY_KIND_STREAM;
    stream.contextId = CONTEXT_ID;
    stream.streamId = ++streams;
    stream.correlationId = correlation();
    stream.flag = stream.streamId == NULL_STREAM ? CUPTI_ACTIVITY_STREAM_CREATE_FLAG_NULL
                                                 : CUPTI_ACTIVITY_STREAM_CREATE_FLAG_NON_BLOCKING;
    report(stream);
    return stream.streamId;
}

void run(const Kernel& asked) {
    Kernel kernel = asked;
    kernel.duration_ns += compute(asked);
    auto record = schedule<CUpti_ActivityKernel10>(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, kernel.stream, kernel.duration_ns);
    kernel_start = record.start;
    record.start -= kernel.skew_ns;
    record.end -= kernel.skew_ns;
    record.name = kernel.name;
    record.gridX = kernel.blocks;
    record.blockX = kernel.threads;
    record.gridY = record.gridZ = record.blockY = record.blockZ = 1;
    record.registersPerThread = 32;
    record.staticSharedMemory = 1024;
    record.graphId = kernel.graph;
    record.graphNodeId = kernel.graph_node;
    report(record, &record.start);
    if (tool) tool->kernel_ran(kernel, record.correlationId);
}

void launch(const Kernel& kernel) {
    const auto function = reinterpret_cast<CUfunction>(const_cast<char*>(kernel.name));
    const void* arguments[] = {&kernel.cell, &kernel.duration_ns};
    const cuLaunchKernel_params parameters{function, kernel.blocks, 1, 1, kernel.threads, 1, 1, 0, nullptr, const_cast<void**>(arguments)};
    call(DRIVER(cuLaunchKernel), [&] { run(kernel); }, &parameters, kernel.name);
}

void copy(CUpti_ActivityMemcpyKind kind, uint64_t bytes, uint32_t stream) {
    auto record = schedule<CUpti_ActivityMemcpy6>(CUPTI_ACTIVITY_KIND_MEMCPY, stream, 1000 + bytes / 10);
    const auto side = [&](CUpti_ActivityMemcpyKind on_host) {
        return kind == on_host ? CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE : CUPTI_ACTIVITY_MEMORY_KIND_DEVICE;
    };
    record.copyKind = kind;
    record.srcKind = side(CUPTI_ACTIVITY_MEMCPY_KIND_HTOD);
    record.dstKind = side(CUPTI_ACTIVITY_MEMCPY_KIND_DTOH);
    record.bytes = bytes;
    report(record, &record.start);
}

void fill(uint64_t bytes, uint32_t stream) {
    auto record = schedule<CUpti_ActivityMemset4>(CUPTI_ACTIVITY_KIND_MEMSET, stream, 1000);
    record.bytes = bytes;
    report(record, &record.start);
}

void change_memory(CUpti_ActivityMemoryOperationType operation, uint64_t address, uint64_t bytes) {
    CUpti_ActivityMemory4 record{};
    record.kind = CUPTI_ACTIVITY_KIND_MEMORY2;
    record.memoryOperationType = operation;
    record.memoryKind = CUPTI_ACTIVITY_MEMORY_KIND_DEVICE;
    record.correlationId = correlation();
    record.address = address;
    record.bytes = bytes;
    record.timestamp = now();
    record.contextId = CONTEXT_ID;
    record.streamId = planted_status("version") >= 130500 ? 0 : CUPTI_INVALID_STREAM_ID;
    report(record);
}

void synchronise() {
    CUpti_ActivitySynchronization2 record{};
    record.kind = CUPTI_ACTIVITY_KIND_SYNCHRONIZATION;
    record.type = CUPTI_ACTIVITY_SYNCHRONIZATION_TYPE_CONTEXT_SYNCHRONIZE;
    record.correlationId = correlation();
    record.contextId = CONTEXT_ID;
    record.streamId = record.cudaEventId = CUPTI_SYNCHRONIZATION_INVALID_VALUE;
    record.start = now();
    uint64_t idle_from = 0;
    {
        std::lock_guard lock(mutex);
        for (const auto& [stream, until] : busy_until) idle_from = std::max(idle_from, until);
    }
    idle_from = std::min(idle_from, fault_time.load());
    while ((record.end = now()) <= idle_from) std::this_thread::sleep_for(std::chrono::nanoseconds(idle_from - record.end));
    report(record);
}

}  // namespace gpu
