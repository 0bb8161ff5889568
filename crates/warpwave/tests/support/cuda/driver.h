// A test double of the CUDA driver. It runs nothing: it keeps a timeline for each stream, and tells
// the double of CUPTI about each call, as the real pair do.
#pragma once
#include <cupti.h>

#include <atomic>
#include <cstdint>
#include <functional>
#include <string>

namespace gpu {

constexpr uint32_t CONTEXT_ID = 1, NULL_STREAM = 7;
inline const CUcontext CONTEXT = reinterpret_cast<CUcontext>(0xc0);

struct Function {
    CUpti_CallbackDomain domain;
    CUpti_CallbackId id;
    const char* name;
};
#define RUNTIME(name) gpu::Function{CUPTI_CB_DOMAIN_RUNTIME_API, CUPTI_RUNTIME_TRACE_CBID_##name, #name}
#define DRIVER(name) gpu::Function{CUPTI_CB_DOMAIN_DRIVER_API, CUPTI_DRIVER_TRACE_CBID_##name, #name}

struct Call {
    Function function;
    const void* parameters;
    const char* symbol;
    uint32_t correlation;
    // A driver call that the runtime or the driver made. It gets callbacks, but no record.
    bool is_nested;
    uint64_t start, tool_data;
    CUresult status;
};

struct Kernel {
    const char* name = "work";
    uint64_t duration_ns = 1000;
    uint32_t blocks = 256, threads = 128, stream = NULL_STREAM;
    uint32_t graph = 0;
    uint64_t graph_node = 0;
    // Subtracted from the reported times.
    uint64_t skew_ns = 0;
    // The address of the number that it changes, if any.
    uint64_t cell = 0;
};

// What CUPTI plugs in when it is loaded.
struct Tool {
    virtual void enter(Call&) = 0;
    virtual void leave(Call&) = 0;
    virtual void resource(CUpti_CallbackIdResource, void* descriptor) = 0;
    // `start` points at the record's start time, if it is of GPU work; the end time follows it.
    virtual void record(const void* record, size_t bytes, const uint64_t* start) = 0;
    virtual void kernel_ran(const Kernel&, uint32_t correlation) = 0;
};
extern Tool* tool;

extern std::atomic<uint64_t> flushes;
// Of the last kernel that this thread launched.
extern thread_local uint64_t kernel_start;

// What the call that this thread is in will return, as will those around it.
extern thread_local CUresult status;
// Nothing that ends from then on does, and every call fails.
extern std::atomic<uint64_t> fault_time;

uint64_t now();
inline bool has_faulted() { return now() >= fault_time; }
// Of the call that this thread is in.
uint32_t correlation();
CUresult call(Function, const std::function<void()>& body = [] {}, const void* parameters = nullptr,
              const char* symbol = nullptr);
// A copy that lives as long as the process.
const char* keep(const std::string&);
// The status that CUDA_DOUBLE_FAILS, as in `cuInit=100`, gives this function; else 0.
int planted_status(const char* function);

// The driver uses what a callback leaves in a call's parameters, but does not promise to.
template <class Argument>
Argument heeded(Argument after_callback, Argument given) {
    return planted_status("ignores-arguments") ? given : after_callback;
}

// 90, or what CUDA_DOUBLE_ARCHITECTURE says.
int architecture();
void describe_device();
void describe_context();
extern std::atomic<bool> has_context;
// Correlation ids are CUPTI's, and start again with it.
extern std::atomic<uint32_t> calls;
uint32_t new_stream();
// `run` is the work alone, as in a graph; `launch` is the driver's call.
void run(const Kernel&);
void launch(const Kernel&);
void copy(CUpti_ActivityMemcpyKind, uint64_t bytes, uint32_t stream);
void fill(uint64_t bytes, uint32_t stream);
void change_memory(CUpti_ActivityMemoryOperationType, uint64_t address, uint64_t bytes);
void synchronise();

}  // namespace gpu
