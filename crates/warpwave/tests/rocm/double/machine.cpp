// The agents. DOUBLE_AGENTS names a file that replaces the built-in ones.
#include <deque>
#include <fstream>
#include <sstream>

#include "double.h"

namespace {
constexpr uint64_t FIRST_HANDLE = 18940, GPU = 2;

// One CPU and two MI300X, out of order: nothing promises that the SDK sorts them.
std::string built_in_agents() {
    const std::string gpu =
        "\ttype=2\tsimd_count=1216\tmax_waves_per_simd=8\tlds_size_in_kb=64\twave_front_size=64\tnum_xcc=8\tcu_count=304"
        "\tarray_count=32\tnum_shader_banks=32\tsimd_arrays_per_engine=1\tcu_per_simd_array=10\tsimd_per_cu=4"
        "\tgfx_target_version=90402\tvendor_id=4098\tdevice_id=29857\tmax_engine_clk_fcompute=2100\tmax_waves_per_cu=32"
        "\tworkgroup_max_size=1024\tname=gfx942\tvendor_name=AMD\tproduct_name=AMD Instinct MI300X\tmodel_name=ip discovery\n";
    return "node_id=0\ttype=1\tcpu_cores_count=8\tname=A CPU\tvendor_name=CPU\tproduct_name=A CPU\n"
           "node_id=3\tlogical_node_id=2\tlogical_node_type_id=1\tgpu_id=22\tlocation_id=9728" + gpu +
           "node_id=2\tlogical_node_id=1\tgpu_id=11\tlocation_id=1280" + gpu;
}

Struct agent_struct(const Fields& agent) {
    static const Struct bank = Struct().u32(1).u32(0).u32(8192).u32(1300).u64(206141652992);
    static const Struct caches = [] {
        Struct all;
        const uint32_t data = 9, instructions = 10;
        for (auto [kib, level, type] : {std::tuple{64, 1, instructions}, {16, 1, data}, {32, 1, data}, {4096, 2, data}, {262144, 3, data}})
            all.u64(0).u64(kib).u32(level).u32(128).u32(0).u32(0).u32(0).u32(type);
        return all;
    }();
    const bool is_gpu = agent.number("type") == GPU;
    Struct out = Struct().u64(0).u64(agent_of_node(agent.number("node_id")));
    auto add = [&](size_t width, std::initializer_list<const char*> keys) {
        for (const char* key : keys) out.integer(width, agent.number(key));
    };
    add(4, {"type", "cpu_cores_count", "simd_count"});
    out.u32(is_gpu).u32(is_gpu ? 5 : 0).u32(0);
    add(4, {"cpu_core_id_base", "simd_id_base", "max_waves_per_simd", "lds_size_in_kb", "gds_size_in_kb", "num_gws",
            "wave_front_size", "num_xcc", "cu_count", "array_count", "num_shader_banks", "simd_arrays_per_engine",
            "cu_per_simd_array", "simd_per_cu", "max_slots_scratch_cu", "gfx_target_version"});
    add(2, {"vendor_id", "device_id"});
    add(4, {"location_id", "domain", "drm_render_minor", "num_sdma_engines", "num_sdma_xgmi_engines",
            "num_sdma_queues_per_engine", "num_cp_queues", "max_engine_clk_ccompute", "max_engine_clk_fcompute",
            "sdma_fw_version", "fw_version", "capability", "cu_per_engine", "max_waves_per_cu", "family_id",
            "workgroup_max_size", "grid_max_size"});
    add(8, {"local_mem_size", "hive_id", "gpu_id"});
    add(4, {"workgroup_max_dim_x", "workgroup_max_dim_y", "workgroup_max_dim_z", "grid_max_dim_x", "grid_max_dim_y", "grid_max_dim_z"});
    out.pointer(is_gpu ? bank.words.data() : nullptr).pointer(is_gpu ? caches.words.data() : nullptr).pointer(nullptr);
    for (const char* key : {"name", "vendor_name", "product_name", "model_name"}) out.pointer(agent.text(key));
    add(4, {"node_id", "logical_node_id", "logical_node_type_id"});
    out.u32(0);
    if (sdk_version() >= V1_0) out.u64(0xabc0 + agent.number("node_id"));
    if (sdk_version() >= V1_1) out.u64(0);
    return out.with_size();
}
}  // namespace

Fields::Fields(const std::string& line) {
    std::istringstream cells(line);
    for (std::string cell; std::getline(cells, cell, '\t');) emplace(cell.substr(0, cell.find('=')), cell.substr(cell.find('=') + 1));
}

const std::vector<Fields>& agents() {
    static const auto* all = [] {
        std::stringstream text;
        getenv("DOUBLE_AGENTS") ? text << std::ifstream(getenv("DOUBLE_AGENTS")).rdbuf() : text << built_in_agents();
        auto* parsed = new std::vector<Fields>;
        for (std::string line; std::getline(text, line);) parsed->emplace_back(line);
        return parsed;
    }();
    return *all;
}

uint64_t agent_of_node(uint64_t node) { return FIRST_HANDLE + node; }

const Fields* find_agent(uint64_t handle) {
    for (const Fields& agent : agents())
        if (agent_of_node(agent.number("node_id")) == handle) return &agent;
    return nullptr;
}

std::vector<const Fields*> gpus() {
    std::map<uint64_t, const Fields*> by_node;
    for (const Fields& agent : agents())
        if (agent.number("type") == GPU) by_node[agent.number("node_id")] = &agent;
    std::vector<const Fields*> sorted;
    for (auto [node, agent] : by_node) sorted.push_back(agent);
    return sorted;
}

extern "C" int rocprofiler_query_available_agents(uint32_t version, int (*callback)(uint32_t, const void**, size_t, void*),
                                                  size_t agent_size, void* data) {
    static auto& structs = *new std::deque<Struct>;
    if (structs.empty())
        for (const Fields& agent : agents()) structs.push_back(agent_struct(agent));
    if (version != 1) rule_broken("there is no such version of the agent struct");
    std::vector<const void*> pointers;
    for (const Struct& agent : structs) {
        if (agent_size > agent.words[0]) rule_broken("the tool's agent struct is larger than this release's");
        pointers.push_back(agent.words.data());
    }
    return callback(version, pointers.data(), pointers.size(), data);
}
