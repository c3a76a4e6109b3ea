// C entry points: groups.
#include "api/boundary.h"
#include "runtime/streams/issue.h"

using namespace hcomm::api;
using namespace hcomm::runtime;

hcommResult_t hcommGroupStart() { return guarded(__func__, startGroup); }

hcommResult_t hcommGroupEnd() { return guarded(__func__, endGroup); }
