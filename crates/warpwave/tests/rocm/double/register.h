// What librocprofiler-register does for a runtime that starts.
#pragma once
#include <dlfcn.h>

#include <cstdint>
#include <cstdlib>

inline void* const HIP_TABLE = reinterpret_cast<void*>(0x7ab1e);

inline void register_with_sdk() {
    if (!dlsym(RTLD_DEFAULT, "rocprofiler_configure") && !getenv("ROCP_TOOL_LIBRARIES")) return;
    void* receiver = dlsym(RTLD_DEFAULT, "rocprofiler_set_api_table");
    if (!receiver) abort();
    void* table = HIP_TABLE;
    reinterpret_cast<int (*)(const char*, uint64_t, uint64_t, void**, uint64_t)>(receiver)("hip", 70000, 3, &table, 1);
}
