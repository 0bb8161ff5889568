// Plays back recorded events, one a line, as tab-separated `key=value` cells.
#include <fstream>

#include "double.h"
#include "runtime.h"

namespace {
Times times_of(const Fields& event) {
    return {event.number("thread"), event.number("correlation"), event.number("start"), event.number("end")};
}

uint64_t agent_in(const Fields& event, const char* key) { return event.count(key) ? agent_of_node(event.number(key)) : 0; }

// The stream with a recorded id. Streams get their ids in the order in which they are created.
Stream stream_of(const Fields& event) {
    static std::vector<Stream> streams{nullptr};
    while (streams.size() <= event.number("stream")) {
        Stream made = nullptr;
        within_hip_call("hipStreamCreate", 0, &made, [&] { made = reinterpret_cast<Stream>(0x100 * streams.size()); });
        streams.push_back(made);
    }
    return streams[event.number("stream")];
}

void play_kernel(const Fields& event) {
    auto small = [&](const char* key) { return static_cast<uint32_t>(event.number(key)); };
    Dispatch dispatch{times_of(event), agent_in(event, "node"), event.number("queue"), event.number("kernel"), event.number("id"),
                      small("scratch"), small("lds"), {small("block_x"), small("block_y"), small("block_z")},
                      {small("grid_x"), small("grid_y"), small("grid_z")}, {}};
    for (const auto& [key, value] : event)
        if (isupper(key[0])) dispatch.counters[key] = std::stod(value);
    within_hip_call("hipLaunchKernel", dispatch.times.correlation, stream_of(event), [&] { trace_dispatch(dispatch); });
}

void play_sample(const Fields& event) {
    auto small = [&](const char* key) { return static_cast<uint32_t>(event.number(key)); };
    trace_sample(agent_in(event, "node"), {event.number("object"), event.number("offset"), event.number("mask"), event.number("time"),
                                           event.number("dispatch"), event.number("correlation"), small("issued"), small("type"),
                                           small("stall"), small("waves"), event.number("place"), small("workgroup"), small("wave"), small("pipes")});
}

void play(const Fields& event) {
    const std::string what = event.text("event");
    const Times times = times_of(event);
    const int32_t operation = event.number("operation");
    if (what == "object") trace_code_object(event, "not really code");
    else if (what == "symbol") trace_symbol(event);
    else if (what == "kernel") play_kernel(event);
    else if (what == "sample") play_sample(event);
    else if (what == "invalid_sample") trace_invalid_sample(agent_in(event, "node"));
    else if (what == "call") trace_call(event.text("kind"), event.text("name"), times);
    else if (what == "allocation") trace_allocation(operation, times, agent_in(event, "node"), event.number("address"), event.number("bytes"));
    else if (what == "scratch") trace_scratch(operation, times, agent_in(event, "node"), event.number("queue"), event.number("flags"), event.number("bytes"));
    else if (what == "copy")
        within_hip_call("hipMemcpyAsync", times.correlation, stream_of(event), [&] {
            trace_copy(operation, times, agent_in(event, "source"), agent_in(event, "destination"), event.number("bytes"));
        });
    else rule_broken("the double cannot play " + what);
}
}  // namespace

void double_replay(const char* path) {
    load_hsa();
    std::ifstream file(path);
    for (std::string line; std::getline(file, line);) play(Fields(line));
}
