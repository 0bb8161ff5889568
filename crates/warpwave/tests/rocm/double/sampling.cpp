// PC sampling. DOUBLE_SAMPLING lists the methods that the GPUs have, if not both.
#include <unistd.h>

#include "double.h"

namespace {
constexpr uint32_t PC_SAMPLING = 2, STOCHASTIC = 1, HOST_TRAP = 2, CYCLES = 2, TIME = 3, POWER_OF_TWO = 1;
struct Configuration {
    uint64_t size;
    uint32_t method, unit;
    size_t least, most;
    uint64_t flags;
};

std::vector<Configuration> configurations() {
    const std::string methods = getenv("DOUBLE_SAMPLING") ?: "host_trap stochastic";
    std::vector<Configuration> all;
    if (methods.find("host_trap") != std::string::npos) all.push_back({40, HOST_TRAP, TIME, 1, ~0ull, 0});
    if (methods.find("stochastic") != std::string::npos && sdk_version() >= V1_0) all.push_back({40, STOCHASTIC, CYCLES, 256, 1ull << 31, POWER_OF_TWO});
    return all;
}

bool opted_in() { return getenv("ROCPROFILER_PC_SAMPLING_BETA_ENABLED"); }

void for_each_sampler(uint64_t agent, const std::function<void(const Context::Sampling&)>& visit) {
    for (auto [handle, context] : active_contexts())
        if (auto found = context->sampling_of_agent.find(agent); found != context->sampling_of_agent.end() && found->second.owner == getpid())
            visit(found->second);
}
}  // namespace

void trace_sample(uint64_t agent, const Sample& sample) {
    for_each_sampler(agent, [&](const Context::Sampling& sampler) {
        Struct record = Struct().u64(0);
        if (sampler.method == HOST_TRAP) {
            record.u64(sample.place).u64(sample.code_object).u64(sample.offset).u64(sample.mask).u64(sample.time).u64(sample.dispatch);
            record.u64(sample.correlation).u64(0).u32(sample.workgroup).u32(0).u32(0).u32(sample.wave_in_workgroup);
            return emplace(sampler.buffer, PC_SAMPLING, sdk_version() >= V1_0 ? 2 : 1, record.with_size());
        }
        record.integer(1, 0).integer(1, sample.wave_in_workgroup).integer(1, sample.issued | sample.instruction_type << 1 | 0xc0);
        record.u64(sample.place).u64(sample.code_object).u64(sample.offset).u64(sample.mask).u32(sample.workgroup).u32(0).u32(0).u32(sample.waves);
        record.u64(sample.time).u64(sample.dispatch).u64(sample.correlation).u64(0).u32(sample.stall_reason | sample.pipes).u64(0);
        emplace(sampler.buffer, PC_SAMPLING, 3, record.with_size());
    });
}

void trace_invalid_sample(uint64_t agent) {
    if (sdk_version() >= V1_0) for_each_sampler(agent, [](const Context::Sampling& sampler) { emplace(sampler.buffer, PC_SAMPLING, 1, Struct().u64(8)); });
}

extern "C" {
int rocprofiler_query_pc_sampling_agent_configurations(uint64_t agent, int (*callback)(const Configuration*, size_t, void*), void* data) {
    if (!opted_in()) return status("ERROR_NOT_IMPLEMENTED");
    if (!find_agent(agent) || find_agent(agent)->number("type") != 2) rule_broken("sampling was queried on something other than a GPU");
    if (told_to_fail(__func__)) return status("ERROR_INCOMPATIBLE_KERNEL");
    const auto all = configurations();
    return all.empty() ? status("ERROR_NOT_AVAILABLE") : callback(all.data(), all.size(), data);
}

int rocprofiler_configure_pc_sampling_service(uint64_t handle, uint64_t agent, uint32_t method, uint32_t unit, uint64_t interval, uint64_t buffer, int flags) {
    Context* context = context_to_configure(handle, __func__);
    if (!opted_in()) return status("ERROR_NOT_IMPLEMENTED");
    if (sdk_version() < V0_6) rule_broken("this release's samples have a layout that later ones dropped");
    if (flags || !buffer_belongs_to(buffer, handle)) rule_broken("sampling needs no flags and a buffer of its own context");
    if (any_context([](const Context& other) { return other.on_dispatch.callback; })) rule_broken("PC sampling with counters can hang the GPU");
    if (any_context([&](const Context& other) { return other.sampling_of_agent.count(agent); })) rule_broken("sampling was configured twice on an agent");
    if (told_to_fail(__func__)) return status("ERROR_NOT_AVAILABLE");
    for (const Configuration& offered : configurations()) {
        const bool fits = interval >= offered.least && interval <= offered.most && !(offered.flags && (interval & (interval - 1)));
        if (offered.method != method || offered.unit != unit || !fits) continue;
        context->sampling_of_agent[agent] = {method, interval, buffer, getpid()};
        return 0;
    }
    return status("ERROR_INVALID_ARGUMENT");
}
}
