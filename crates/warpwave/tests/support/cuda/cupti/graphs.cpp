#include "../cupti.h"

CUptiResult cuptiGetGraphNodeId(CUgraphNode node, uint64_t* id) {
    *id = reinterpret_cast<uint64_t>(node);
    return CUPTI_SUCCESS;
}
