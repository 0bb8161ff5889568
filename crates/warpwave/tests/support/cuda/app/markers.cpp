// Steps that mark. NVTX is NVIDIA's own header; ROCTx is whatever the process has.
#include <dlfcn.h>
#include <nvtx3/nvToolsExt.h>

#include "../app.h"

template <class... Arguments>
static void roctx(const char* name, Arguments... values) {
    if (void* function = dlsym(RTLD_DEFAULT, name)) reinterpret_cast<int (*)(Arguments...)>(function)(values...);
}

static void nvtx_range(const Step& step) {
    nvtxRangePushA(step.text(1).c_str());
    perform(step.body);
    nvtxRangePop();
}

static void nvtx_domain_range(const Step& step) {
    const auto domain = nvtxDomainCreateA(step.text(1).c_str());
    nvtxEventAttributes_t attributes{NVTX_VERSION, NVTX_EVENT_ATTRIB_STRUCT_SIZE};
    attributes.messageType = NVTX_MESSAGE_TYPE_REGISTERED;
    attributes.message.registered = nvtxDomainRegisterStringA(domain, step.text(2).c_str());
    const auto id = nvtxDomainRangeStartEx(domain, &attributes);
    perform(step.body);
    nvtxDomainRangeEnd(domain, id);
}

static void roctx_range(const Step& step) {
    roctx("roctxRangePushA", step.text(1).c_str());
    perform(step.body);
    roctx("roctxRangePop");
}

static Steps steps{
    {"nvtx", nvtx_range, true},
    {"nvtx-domain", nvtx_domain_range, true},
    {"nvtx-mark", [](auto& step) { nvtxMarkA(step.text(1).c_str()); }},
    {"roctx", roctx_range, true},
    {"roctx-mark", [](auto& step) { roctx("roctxMarkA", step.text(1).c_str()); }},
    {"roctx-pause", [](auto&) { roctx("roctxProfilerPause", uint64_t{0}); }},
    {"roctx-resume", [](auto&) { roctx("roctxProfilerResume", uint64_t{0}); }},
};
