// Contexts and the services that are configured on them.
#include <unistd.h>

#include <atomic>
#include <deque>

#include "double.h"

namespace {
constexpr uint64_t FIRST_HANDLE = 4000;
struct Slot {
    Context context;
    std::atomic<bool> active{false};
};
auto& slots = *new std::deque<Slot>;

Slot* find(uint64_t handle) { return handle - FIRST_HANDLE < slots.size() ? &slots[handle - FIRST_HANDLE] : nullptr; }

void check_filter(uint32_t kind, size_t count) {
    if (kind == HIP_CALLBACKS && count && hip_operation_count() > 512 && sdk_version() < V1_2)
        rule_broken("this release throws std::out_of_range at a HIP call past its filter's 512 places");
}
}  // namespace

std::atomic<bool> gpu_waits_for_host{false};

Context* context_to_configure(uint64_t handle, const char* function) {
    if (!configuring()) rule_broken(std::string(function) + " was called outside initialize");
    if (!find(handle)) rule_broken(std::string(function) + " was given an unknown context");
    return &find(handle)->context;
}

std::vector<std::pair<uint64_t, const Context*>> active_contexts() {
    std::vector<std::pair<uint64_t, const Context*>> active;
    for (size_t index = 0; index < slots.size(); ++index)
        if (slots[index].active) active.emplace_back(FIRST_HANDLE + index, &slots[index].context);
    return active;
}

bool any_context(const std::function<bool(const Context&)>& test) {
    for (const Slot& slot : slots)
        if (test(slot.context)) return true;
    return false;
}

void stop_all_contexts() {
    for (Slot& slot : slots) slot.active = false;
}

extern "C" {
int rocprofiler_create_context(uint64_t* handle) {
    if (!configuring()) rule_broken("a context was created outside initialize");
    if (*handle) rule_broken("a new context's id must start as zero");
    *handle = FIRST_HANDLE + slots.size();
    slots.emplace_back();
    return 0;
}

int rocprofiler_start_context(uint64_t handle) {
    if (finalizing()) rule_broken("a context was started during finalization");
    if (!find(handle)) rule_broken("an unknown context was started");
    const Context& context = find(handle)->context;
    if (context.on_dispatch.callback && !context.starter && traced_kernels_may_be_running())
        rule_broken("counting first started while kernels were traced, and the GPU would wait for ever for one in flight");
    const bool takes_over_queues = any_context([](const Context& any) { return any.on_dispatch.callback || !any.thread_trace_of_agent.empty() || !any.sampling_of_agent.empty(); });
    if (sdk_version() >= V1_3 && !takes_over_queues && !getenv("ROCPROFILER_QUEUE_INTERPOSITION"))
        rule_broken("plain tracing rewrites the queues in place, which can deadlock, unless it is told not to");
    if (!find(handle)->active) find(handle)->context.starter = getpid();
    find(handle)->active = true;
    return 0;
}

int rocprofiler_stop_context(uint64_t handle) {
    if (!find(handle)) rule_broken("an unknown context was stopped");
    for (int waited_ms = 0; sdk_version() >= V1_4 && find(handle)->context.on_dispatch.callback && gpu_waits_for_host; usleep(1000))
        if (++waited_ms > 30'000) rule_broken("counting stops only once the GPU is idle, and that waits for this thread");
    return find(handle)->active.exchange(false) ? 0 : status("ERROR_CONTEXT_NOT_FOUND");
}

int rocprofiler_configure_buffer_tracing_service(uint64_t handle, uint32_t kind, const int32_t* operations, size_t count, uint64_t buffer) {
    Context* context = context_to_configure(handle, __func__);
    if (told_to_fail(__func__)) return status("ERROR_OUT_OF_RESOURCES");
    if (kind == 0 || kind >= buffer_kind_count()) rule_broken("this release has no buffer kind " + std::to_string(kind));
    if (!buffer_belongs_to(buffer, handle)) rule_broken("a service was given the buffer of another context");
    if (!context->buffer_of_kind.emplace(kind, buffer).second) rule_broken("a buffer kind was configured twice");
    check_filter(kind, count);
    context->operations_of_kind[kind] = {operations, operations + count};
    return 0;
}

int rocprofiler_configure_callback_tracing_service(uint64_t handle, uint32_t kind, const int32_t* operations, size_t count,
                                                   Callback callback, void* data) {
    Context* context = context_to_configure(handle, __func__);
    check_filter(kind, count);
    if (!context->callbacks.emplace(kind, Context::Subscription{callback, data, {operations, operations + count}}).second)
        rule_broken("a callback kind was configured twice");
    return 0;
}

int rocprofiler_configure_external_correlation_id_request_service(uint64_t handle, const int32_t* kinds, size_t count,
                                                                  Callback callback, void* data) {
    Context* context = context_to_configure(handle, __func__);
    if (context->external_ids.callback) rule_broken("external correlation ids were configured twice");
    const int32_t last = sdk_version() >= V0_6 ? 16 : sdk_version() >= V0_5 ? 13 : 12;
    for (size_t index = 0; index < count; ++index)
        if (kinds[index] < 1 || kinds[index] > last) return status("ERROR_KIND_NOT_FOUND");
    context->external_ids = {callback, data, {kinds, kinds + count}};
    return 0;
}
}
