// hipRTC. It compiles nothing, but saves each source and its options in the folder DOUBLE_SOURCES.
#include <fstream>

#include "double.h"

namespace {
struct Program {
    std::string source, name;
};
const char LOG[] = "error: the double was told to fail";
}  // namespace

extern "C" {
int hiprtcCreateProgram(Program** program, const char* source, const char* name, int, const char**, const char**) {
    return *program = new Program{source, name}, 0;
}

int hiprtcCompileProgram(Program* program, int count, const char** options) {
    if (const char* folder = getenv("DOUBLE_SOURCES")) {
        std::ofstream file(std::string(folder) + "/" + program->name);
        file << "//";
        for (int index = 0; index < count; ++index) file << ' ' << options[index];
        file << '\n' << program->source;
    }
    return told_to_fail(program->name.c_str()) ? 6 : 0;
}

int hiprtcDestroyProgram(Program** program) { return delete *program, 0; }
int hiprtcGetCodeSize(Program* program, size_t* size) { return *size = program->source.size() + 1, 0; }
int hiprtcGetCode(Program* program, char* code) { return strcpy(code, program->source.c_str()), 0; }
int hiprtcGetProgramLogSize(Program*, size_t* size) { return *size = sizeof LOG, 0; }
int hiprtcGetProgramLog(Program*, char* log) { return strcpy(log, LOG), 0; }
}
