// A step that loads a cubin from a file.
#include <fstream>
#include <iterator>

#include "../app.h"

static void load_module(const Step& step) {
    std::ifstream file(step.text(1), std::ios::binary);
    const std::string cubin{std::istreambuf_iterator<char>(file), {}};
    CUpti_ModuleResourceData module{1, cubin.size(), cubin.data()};
    runtime_call(RUNTIME(cudaGetDevice_v3020), [&] {
        if (gpu::tool) gpu::tool->resource(CUPTI_CBID_RESOURCE_MODULE_LOADED, &module);
    });
}

static Steps steps{{"module", load_module}};
