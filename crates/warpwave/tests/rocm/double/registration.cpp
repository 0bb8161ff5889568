// Finding, starting and finalizing the tool, as librocprofiler-register and the SDK do.
#include <dlfcn.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <mutex>

#include "double.h"
#include "register.h"

namespace {
enum Stage { Unloaded, Configuring, Running, Finalizing, Finalized };
std::atomic<Stage> stage{Unloaded};
std::atomic<bool> hsa{false};

struct Tool {
    size_t size;
    int (*initialize)(void*, void*);
    void (*finalize)(void*);
    void* data;
} tool;

const std::vector<std::string>& statuses() {
    static const auto* names = [] {
        auto* all = new std::vector<std::string>{
            "SUCCESS", "ERROR", "ERROR_CONTEXT_NOT_FOUND", "ERROR_BUFFER_NOT_FOUND", "ERROR_KIND_NOT_FOUND",
            "ERROR_OPERATION_NOT_FOUND", "ERROR_THREAD_NOT_FOUND", "ERROR_AGENT_NOT_FOUND", "ERROR_COUNTER_NOT_FOUND",
            "ERROR_NOT_IMPLEMENTED", "ERROR_INVALID_ARGUMENT", "ERROR_HSA_NOT_LOADED", "ERROR_DIM_NOT_FOUND",
            "ERROR_AST_GENERATION_FAILED", "ERROR_OUT_OF_RESOURCES", "ERROR_NOT_AVAILABLE", "ERROR_EXCEEDS_HW_LIMIT",
            "ERROR_INCOMPATIBLE_KERNEL"};
        // 0.5 inserted one, which renumbered all after it.
        if (sdk_version() >= V0_5) all->insert(all->begin() + 9, "ERROR_CONTEXT_ID_NOT_ZERO");
        for (auto& name : *all) name = "ROCPROFILER_STATUS_" + name;
        return all;
    }();
    return *names;
}

// The SDK splits the list at colons, and loses the last entry of several unless a colon follows it.
std::vector<std::string> tool_libraries() {
    std::string list = getenv("ROCP_TOOL_LIBRARIES") ?: "";
    if (!list.empty() && list.find(':') == std::string::npos) return {list};
    std::vector<std::string> paths;
    for (size_t colon; (colon = list.find(':')) != std::string::npos; list.erase(0, colon + 1))
        if (colon) paths.push_back(list.substr(0, colon));
    return paths;
}

void finalize() {
    stage = Finalizing;
    wait_for_counters();
    stop_all_contexts();
    tool.finalize(tool.data);
    stage = Finalized;
    // The SDK's static objects take a while to go, during which a tool's own threads still run.
    if (const char* pause = getenv("DOUBLE_EXIT_MS")) usleep(atoi(pause) * 1000);
}

void start(const std::string& path) {
    void* library = dlopen(path.c_str(), RTLD_LOCAL | RTLD_LAZY);
    if (!library) rule_broken(dlerror());
    auto configure = reinterpret_cast<Tool* (*)(uint32_t, const char*, uint32_t, void*)>(dlsym(library, "rocprofiler_configure"));
    if (!configure) return;

    const uint64_t handle = 0x1234;
    Struct client = sdk_version() >= V1_0 ? Struct().u64(24).u64(0).u32(handle) : Struct().u64(0).u32(handle);
    stage = Configuring;
    Tool* result = configure(sdk_version(), "the double", 0, client.words.data());
    if (client.words.back() != handle || (sdk_version() >= V1_0 && client.words[0] != 24))
        rule_broken("the tool wrote outside the name in its client id");
    if (result) {
        if (result->size != sizeof(Tool)) rule_broken("the configure result has the wrong size");
        tool = *result;
        atexit(finalize);
        tool.initialize(nullptr, tool.data);
    }
    stage = Running;
}
}  // namespace

void start_runtime() {
    static std::once_flag once;
    std::call_once(once, register_with_sdk);
}

void load_hsa() {
    start_runtime();
    // As the SDK does where the aqlprofile library is missing.
    if (told_to_fail("aqlprofile")) abort();
    hsa = true;
}

bool hsa_loaded() { return hsa; }
bool configuring() { return stage == Configuring; }
bool finalizing() { return stage >= Finalizing; }
bool finalized() { return stage == Finalized; }

int status(const std::string& name) {
    auto found = std::find(statuses().begin(), statuses().end(), "ROCPROFILER_STATUS_" + name);
    if (found == statuses().end()) rule_broken("the double has no status " + name);
    return found - statuses().begin();
}

void rule_broken(const std::string& rule) {
    fprintf(stderr, "SDK rule broken: %s\n", rule.c_str());
    _exit(99);
}

bool told_to_fail(const char* function) { return strstr(getenv("DOUBLE_FAIL") ?: "", function); }

uint64_t now() {
    timespec time;
    clock_gettime(CLOCK_BOOTTIME, &time);
    return time.tv_sec * 1'000'000'000ull + time.tv_nsec;
}

uint64_t thread_id() { return syscall(SYS_gettid); }

extern "C" {
int rocprofiler_set_api_table(const char* name, uint64_t version, uint64_t instance, void** tables, uint64_t count) {
    if (strcmp(name, "hip") || version != 70000 || instance != 3 || *tables != HIP_TABLE || count != 1)
        rule_broken("the runtime's table did not reach the SDK as it was given");
    static std::once_flag once;
    std::call_once(once, [] {
        guard_buffers_across_fork();
        for (const auto& path : tool_libraries()) start(path);
    });
    return 0;
}

const char* rocprofiler_get_status_name(uint32_t code) { return code < statuses().size() ? statuses()[code].c_str() : nullptr; }

int rocprofiler_get_version(uint32_t* major, uint32_t* minor, uint32_t* patch) {
    *major = sdk_version() / 10000, *minor = sdk_version() / 100 % 100, *patch = sdk_version() % 100;
    return 0;
}
}
