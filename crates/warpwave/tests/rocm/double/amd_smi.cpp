// AMD SMI. A processor handle is its agent.
#include "double.h"

namespace {
constexpr int NOT_SUPPORTED = 2, NOT_INITIALISED = 32;
bool initialised = false;

int check(const char* function) { return !initialised ? NOT_INITIALISED : told_to_fail(function) ? NOT_SUPPORTED : 0; }

int give(const char* function, char* out, const char* text) {
    if (!check(function)) strcpy(out, text);
    return check(function);
}

uint32_t library_version() { return sdk_version() >= V1_0 ? 26 : sdk_version() >= V0_6 ? 25 : 24; }
}  // namespace

extern "C" {
int amdsmi_init(uint64_t flags) {
    initialised = flags == 2 && !told_to_fail(__func__);
    return check(__func__);
}

int amdsmi_shut_down() { return initialised = false; }

int amdsmi_status_code_to_string(int code, const char** text) {
    *text = code == NOT_SUPPORTED ? "AMDSMI_STATUS_NOT_SUPPORTED: Feature not supported" : "AMDSMI_STATUS_NOT_INIT: Device not initialized";
    return 0;
}

int amdsmi_get_lib_version(uint32_t* version) {
    memset(version, 0, 24);
    version[0] = library_version();
    return 0;
}

int amdsmi_get_processor_handle_from_bdf(uint64_t address, const Fields** handle) {
    for (const Fields* gpu : gpus())
        if ((gpu->number("domain") << 16 | gpu->number("location_id")) == address) return *handle = gpu, check(__func__);
    return NOT_SUPPORTED;
}

int amdsmi_get_gpu_asic_info(const Fields*, char* info) { return memset(info, 0, 896), give(__func__, info, "Aqua Vanjaram [Instinct MI300X]"); }
int amdsmi_get_gpu_driver_info(const Fields*, char* info) { return memset(info, 0, 768), give(__func__, info, "6.14.14"); }
int amdsmi_get_gpu_accelerator_partition_profile(const Fields*, uint32_t* profile, uint32_t* ids) { return *profile = 1, *ids = 0, check(__func__); }
int amdsmi_get_gpu_memory_partition(const Fields*, char* text, uint32_t) { return give(__func__, text, "NPS1"); }

int amdsmi_get_gpu_vbios_info(const Fields*, char* info) {
    const auto [name, date, size] = library_version() >= 26 ? std::tuple{256, 256, 1568} : library_version() == 25 ? std::tuple{256, 32, 1056} : std::tuple{64, 32, 256};
    memset(info, 0, size);
    strcpy(info, "AMD MI300X");
    strcpy(info + name, "2024/09/25 10:52");
    return give(__func__, info + name + date, "113-M3000100-102");
}

int amdsmi_get_clock_info(const Fields* gpu, uint32_t clock, uint32_t* info) {
    memset(info, 0, 32);
    info[0] = 900, info[1] = 500, info[2] = clock != 4 ? 2100 : gpu->at("name") == "gfx90a" ? 1600 : 1300;
    return check(__func__);
}

int amdsmi_get_gpu_perf_level(const Fields*, uint32_t* level) { return *level = 0, check(__func__); }
}
