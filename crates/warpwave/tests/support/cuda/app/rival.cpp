// A profiler inside the program. It prints how many kernels of its block it saw.
#include <dlfcn.h>

#include <cstdio>

#include "../app.h"

static void* library;
static int kernels;

#define CUPTI(from, function) reinterpret_cast<decltype(&function)>(dlsym(from, #function))

static void lend(uint8_t** buffer, size_t* size, size_t* limit) {
    *buffer = static_cast<uint8_t*>(malloc(*size = 1 << 20));
    *limit = 0;
}

static void take(CUcontext, uint32_t, uint8_t* buffer, size_t, size_t filled) {
    for (CUpti_Activity* record = nullptr; CUPTI(library, cuptiActivityGetNextRecord)(buffer, filled, &record) == CUPTI_SUCCESS;)
        kernels += record->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL;
    free(buffer);
}

// `linked` finds functions as PyTorch does, through the loader; `opened` as JAX does, by handle.
static void profile(const Step& step) {
    library = dlopen("libcupti.so.13", RTLD_NOW | RTLD_GLOBAL);
    CUPTI(step.text(1) == "linked" ? RTLD_DEFAULT : library, cuptiActivityRegisterCallbacks)(lend, take);
    CUPTI(library, cuptiActivityEnable)(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
    perform(step.body);
    CUPTI(library, cuptiActivityFlushAll)(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
    printf("rival saw %d\n", kernels);
}

static int ask_double(const char* function) {
    return reinterpret_cast<int (*)()>(dlsym(dlopen("libcupti.so.13", RTLD_NOW | RTLD_NOLOAD), function))();
}

// on | off
static void await_tracing(const Step& step) {
    await([&] { return ask_double("double_traces_kernels") == (step.text(1) == "on"); });
}

static Steps steps{
    {"rival", profile, true},
    {"print-traced", [](auto&) { printf("%d\n", ask_double("double_traced")); }},
    {"await-tracing", await_tracing},
    {"fatal-error", [](auto&) { ask_double("double_fail_fatally"); }},
    {"inject-again", [](auto&) { reinterpret_cast<int (*)()>(dlsym(RTLD_DEFAULT, "InitializeInjection"))(); }},
};
