// What differs in the exported symbols of one SDK version.
#include "double.h"

uint32_t sdk_version() { return SDK_VERSION; }

extern "C" {
constexpr size_t RECORD_WORDS = SDK_VERSION < 10000 ? 7 : 8;
int rocprofiler_iterate_callback_tracing_kind_operation_args(Value<RECORD_WORDS> record, ArgumentCallback callback, int32_t, void* data) {
    return iterate_arguments(record.words[RECORD_WORDS - 3] >> 32, callback, data);
}

#if SDK_VERSION < 501
int rocprofiler_configure_callback_dispatch_profile_counting_service(
#else
int rocprofiler_configure_callback_dispatch_counting_service(
#endif
    uint64_t context, Callback on_dispatch, void* dispatch_data, Callback on_counters, void* counters_data) {
    return configure_counting(context, on_dispatch, dispatch_data, on_counters, counters_data);
}

#if SDK_VERSION < 10000
int rocprofiler_create_profile_config(
#else
int rocprofiler_create_counter_config(
#endif
    uint64_t agent, uint64_t* counters, size_t count, uint64_t* config) {
    return create_config(agent, counters, count, config);
}

#if SDK_VERSION < 10400
int amdsmi_get_gpu_compute_partition(const Fields*, char* text, uint32_t) { return strcpy(text, "SPX"), 0; }
#endif

#if SDK_VERSION >= 600
int rocprofiler_load_counter_definition(const char* yaml, size_t length, int flags) {
    if (flags != 2) rule_broken("definitions that are not appended replace the SDK's own");
    return define_counters({yaml, length});
}
#endif
}
