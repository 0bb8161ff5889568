// The activity API. As in the real one, each thread fills a buffer of its own, and a buffer comes
// back only once all the work in it has ended, unless the flush is forced. Until a flush finds
// that its work has ended, a record has neither times nor a kind.
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstring>
#include <list>
#include <map>
#include <mutex>

#include "../counting.h"
#include "../cupti.h"

namespace {

// Marks the kind of a record whose work has not ended.
constexpr uint32_t UNFINISHED = 1u << 31;

struct Work {
    CUpti_Activity* record;
    CUpti_ActivityKind kind;
    uint64_t *times, start, end;
};

struct Buffer {
    uint8_t* bytes;
    size_t size, filled;
    std::vector<Work> unfinished;
};

std::recursive_mutex mutex;
auto& filling = *new std::map<pid_t, Buffer>;
auto& waiting = *new std::list<Buffer>;
CUpti_BuffersCallbackRequestFunc request;
CUpti_BuffersCallbackCompleteFunc complete;
CUpti_TimestampCallbackFunc tool_clock;
bool uses_system_thread_ids, keeps_times_on_host;
std::atomic<bool> enabled[CUPTI_ACTIVITY_KIND_COUNT], selected[2][2048], left_out[2][2048];
// Once CUDA has a context, selecting a call is not enough to trace it.
std::atomic<bool> is_late;
std::atomic<size_t> dropped;
std::atomic<uint32_t> flush_period_ms;
// With the kind for copies between GPUs on, what the last work left behind if it was a copy.
enum class LastCopy { None, Held, Freed };
std::atomic<LastCopy> last_copy;

// What tracing has done to the program's graphs.
enum class Graphs { Plain, Patched, HalfUnpatched, Broken };
std::atomic<Graphs> graphs;

void follow_graph_launch() {
    std::lock_guard lock(mutex);
    if (graphs == Graphs::Broken) cupti::misuse("it was finalized after a traced graph ran untraced, which then faults");
    if (enabled[CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL] && graphs == Graphs::Plain) graphs = Graphs::Patched;
    if (!enabled[CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL] && graphs == Graphs::Patched) graphs = Graphs::HalfUnpatched;
}

// Each record is followed by padding and preceded by its size, which clients never see.
size_t stride(size_t bytes) { return 8 + (bytes + 7) / 8 * 8; }

void deliver(bool forced) {
    std::list<Buffer> ready;
    {
        std::lock_guard lock(mutex);
        for (auto buffer = waiting.begin(); buffer != waiting.end();) {
            const auto at = buffer++;
            const auto settle = [&, now = gpu::now()](const Work& work) {
                const bool is_readable = !gpu::has_faulted() || keeps_times_on_host;
                const bool has_ended = is_readable && work.end <= now && work.end < gpu::fault_time;
                if (has_ended) work.times[0] = work.start, work.times[1] = work.end;
                if (has_ended || forced) work.record->kind = work.kind;
                return has_ended || forced;
            };
            auto& works = at->unfinished;
            works.erase(std::remove_if(works.begin(), works.end(), settle), works.end());
            if (works.empty()) ready.splice(ready.end(), waiting, at);
        }
    }
    for (const Buffer& buffer : ready) complete(nullptr, 0, buffer.bytes, buffer.size, buffer.filled);
}

// Returns whether full buffers are to be delivered now.
bool append(const void* record, size_t bytes, const uint64_t* start) {
    static thread_local pid_t thread = gettid();
    std::lock_guard lock(mutex);
    Buffer& buffer = filling[thread];
    const bool is_full = buffer.filled + stride(bytes) > buffer.size;
    if (is_full) {
        if (buffer.bytes) waiting.push_back(std::move(buffer));
        buffer = {};
        size_t limit;
        if (request) request(&buffer.bytes, &buffer.size, &limit);
        if (reinterpret_cast<uintptr_t>(buffer.bytes) % 8) cupti::misuse("buffers must be aligned to 8 bytes");
        if (buffer.bytes) memset(buffer.bytes, 0, buffer.size);
    }
    if (!buffer.bytes) return ++dropped, false;
    uint8_t* place = buffer.bytes + buffer.filled;
    *reinterpret_cast<uint64_t*>(place) = stride(bytes);
    memcpy(place + 8, record, bytes);
    buffer.filled += stride(bytes);
    if (start) {
        const auto offset = reinterpret_cast<const char*>(start) - static_cast<const char*>(record);
        const auto stored = reinterpret_cast<CUpti_Activity*>(place + 8);
        const auto times = reinterpret_cast<uint64_t*>(place + 8 + offset);
        buffer.unfinished.push_back({stored, stored->kind, times, start[0], start[1]});
        stored->kind = CUpti_ActivityKind(stored->kind | UNFINISHED);
        times[0] = times[1] = 0;
    }
    return is_full && cupti::flushes_by_itself();
}

}  // namespace

void cupti::add_record(const void* record, size_t bytes, const uint64_t* start) {
    const auto kind = static_cast<const CUpti_Activity*>(record)->kind;
    if (kind == CUPTI_ACTIVITY_KIND_MEMCPY && enabled[CUPTI_ACTIVITY_KIND_MEMCPY2]) last_copy = LastCopy::Held;
    if (kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL && last_copy.exchange(LastCopy::None) == LastCopy::Freed &&
        static_cast<const CUpti_ActivityKernel10*>(record)->graphId)
        misuse("a graph was launched after a flush had freed the last copy, which crashes");
    if (kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL && static_cast<const CUpti_ActivityKernel10*>(record)->graphId) follow_graph_launch();
    const bool is_serial = kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL && enabled[CUPTI_ACTIVITY_KIND_KERNEL];
    if ((enabled[kind] || is_serial) && append(record, bytes, start)) deliver(false);
}

void cupti::add_call_record(const gpu::Call& call) {
    static thread_local pid_t thread = gettid();
    const bool is_driver = call.function.domain == CUPTI_CB_DOMAIN_DRIVER_API;
    const auto kind = is_driver ? CUPTI_ACTIVITY_KIND_DRIVER : CUPTI_ACTIVITY_KIND_RUNTIME;
    const auto id = call.function.id;
    if (call.is_nested || !(enabled[kind] ? !left_out[is_driver][id] : selected[is_driver][id] && !is_late)) return;
    const uint32_t thread_id = uses_system_thread_ids ? thread : pthread_self();
    const uint64_t end = tool_clock ? tool_clock() : gpu::now();
    const CUpti_ActivityAPI record{kind, call.function.id, call.start, end, 0, thread_id, call.correlation, uint32_t(call.status)};
    if (append(&record, sizeof record, nullptr)) deliver(false);
}

CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc lend, CUpti_BuffersCallbackCompleteFunc take) {
    MAY_FAIL;
    std::lock_guard lock(mutex);
    if (!request) is_late = gpu::has_context.load();
    request = lend;
    complete = take;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityRegisterTimestampCallback(CUpti_TimestampCallbackFunc clock) {
    tool_clock = clock;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiSetThreadIdType(CUpti_ActivityThreadIdType type) {
    uses_system_thread_ids = type == CUPTI_ACTIVITY_THREAD_ID_TYPE_SYSTEM;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiGetThreadIdType(CUpti_ActivityThreadIdType* type) {
    *type = uses_system_thread_ids ? CUPTI_ACTIVITY_THREAD_ID_TYPE_SYSTEM : CUPTI_ACTIVITY_THREAD_ID_TYPE_DEFAULT;
    return CUPTI_SUCCESS;
}

// Later calls succeed, on a CUPTI that has forgotten its settings and its buffers.
CUptiResult cuptiFinalize() {
    cuptiUnsubscribe(nullptr);
    std::lock_guard lock(mutex);
    for (auto& on : enabled) on = false;
    for (auto& calls : selected)
        for (auto& on : calls) on = false;
    filling.clear();
    waiting.clear();
    request = nullptr;
    tool_clock = nullptr;
    gpu::calls = 0;
    graphs = graphs == Graphs::HalfUnpatched ? Graphs::Broken : Graphs::Plain;
    uses_system_thread_ids = false;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivitySetAttribute(CUpti_ActivityAttribute attribute, size_t*, void*) {
    if (attribute == CUPTI_ACTIVITY_ATTR_PER_THREAD_ACTIVITY_BUFFER && request) cupti::misuse("per-thread buffers must be chosen first");
    if (const int version = gpu::planted_status("version"); attribute == CUPTI_ACTIVITY_ATTR_PER_THREAD_ACTIVITY_BUFFER && version && version < 24)
        cupti::misuse("this version's per-thread buffers cannot be flushed safely");
    keeps_times_on_host |= attribute == CUPTI_ACTIVITY_ATTR_MEM_ALLOCATION_TYPE_HOST_PINNED;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind) {
    MAY_FAIL;
    if (kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL && (cupti::is_set_to_replay() || cupti::has_pc_sampler()))
        return CUPTI_ERROR_NOT_COMPATIBLE;
    enabled[kind] = true;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityEnableAndDump(CUpti_ActivityKind kind) {
    enabled[kind] = true;
    if (kind == CUPTI_ACTIVITY_KIND_DEVICE) gpu::describe_device();
    if (kind == CUPTI_ACTIVITY_KIND_CONTEXT && gpu::has_context) gpu::describe_context();
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityDisable(CUpti_ActivityKind kind) {
    enabled[kind] = false;
    return CUPTI_SUCCESS;
}

#ifndef OLD_CUPTI
CUptiResult cuptiActivityEnableRuntimeApi(CUpti_CallbackId id, uint8_t on) {
    selected[0][id] = on, left_out[0][id] = !on;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityEnableDriverApi(CUpti_CallbackId id, uint8_t on) {
    const unsigned first_unknown = gpu::planted_status("driver-calls");
    if (first_unknown && id >= first_unknown) return CUPTI_ERROR_INVALID_PARAMETER;
    selected[1][id] = on, left_out[1][id] = !on;
    return CUPTI_SUCCESS;
}
#endif

CUptiResult cuptiActivityFlushPeriod(uint32_t period_ms) {
    flush_period_ms = period_ms;
    return CUPTI_SUCCESS;
}

bool cupti::flushes_by_itself() { return flush_period_ms == 0; }

CUptiResult cuptiActivityFlushAll(uint32_t flags) {
    if (cupti::is_replaying()) cupti::misuse("a flush met a kernel replay or the beginning of a session, which hangs");
    gpu::flushes++;
    if (!request) return CUPTI_ERROR_INVALID_OPERATION;
    // As when the machine is so busy that the thread does not run for some milliseconds.
    usleep(gpu::planted_status("late-flush") * 1000);
    // The driver's lock, which a waiting launch holds, goes to a flush only in a pause between launches.
    while (gpu::now() < gpu::queue_full_until + 2'000'000) usleep(500);
    {
        std::lock_guard lock(mutex);
        for (auto& [thread, buffer] : filling)
            if (buffer.bytes) waiting.push_back(std::move(buffer));
        filling.clear();
    }
    if (last_copy == LastCopy::Held) last_copy = LastCopy::Freed;
    deliver(flags & CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNextRecord(uint8_t* buffer, size_t filled, CUpti_Activity** record) {
    const auto last = reinterpret_cast<uint8_t*>(*record);
    uint8_t* next = last ? last + reinterpret_cast<uint64_t*>(last)[-1] : buffer + 8;
    if (next >= buffer + filled) return CUptiResult(gpu::planted_status("after-last-record") ?: CUPTI_ERROR_MAX_LIMIT_REACHED);
    if (const uint32_t kind = *reinterpret_cast<uint32_t*>(next); !kind || kind & UNFINISHED) return CUPTI_ERROR_INVALID_KIND;
    *record = reinterpret_cast<CUpti_Activity*>(next);
    // From 13.0 on, the tool frees a device's name.
    if (auto* device = reinterpret_cast<CUpti_ActivityDevice5*>(next); device->kind == CUPTI_ACTIVITY_KIND_DEVICE) device->name = strdup(device->name);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNumDroppedRecords(CUcontext, uint32_t, size_t* count) {
    static std::atomic<size_t> planted = gpu::planted_status("dropped");
    *count = dropped.exchange(0) + planted.exchange(0);
    return CUPTI_SUCCESS;
}

bool cupti::is_traced(CUpti_ActivityKind kind) { return enabled[kind]; }

// How many kinds of record and single calls are switched on. Each costs a real program time.
extern "C" int double_traced() {
    int count = 0;
    for (const auto& on : enabled) count += on;
    for (const auto& calls : selected)
        for (const auto& on : calls) count += on;
    return count;
}

extern "C" int double_traces_kernels() { return enabled[CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL]; }
