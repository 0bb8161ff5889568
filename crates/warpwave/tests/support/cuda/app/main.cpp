#include <cstdio>
#include <iterator>
#include <map>
#include <sstream>

#include "../app.h"

std::vector<std::string> arguments;

static std::map<std::string, Steps::Entry>& known() {
    static std::map<std::string, Steps::Entry> entries;
    return entries;
}

Steps::Steps(std::initializer_list<Entry> entries) {
    for (const Entry& entry : entries) known().emplace(entry.name, entry);
}

static std::vector<Step> parse(std::istream& script) {
    std::vector<Step> steps;
    for (std::string line; std::getline(script, line, ';');) {
        std::istringstream words(line);
        Step step{{std::istream_iterator<std::string>(words), {}}, {}};
        if (step.words.empty()) continue;
        if (step.words[0] == "end") break;
        if (!known().contains(step.words[0])) {
            fprintf(stderr, "unknown step %s\n", step.words[0].c_str());
            exit(99);
        }
        if (known().at(step.words[0]).opens_block) step.body = parse(script);
        steps.push_back(step);
    }
    return steps;
}

void perform(const std::vector<Step>& steps) {
    for (const Step& step : steps) known().at(step.words[0]).action(step);
}

int main(int count, char** words) {
    arguments.assign(words, words + count);
    setvbuf(stdout, nullptr, _IONBF, 0);
    std::istringstream script(arguments.at(1));
    perform(parse(script));
}
