// C entry points: groups.
#include "api/boundary.h"
#include "api/streams/issue.h"

using namespace hcomm::api;

hcommResult_t hcommGroupStart() { return guarded(__func__, startGroup); }

hcommResult_t hcommGroupEnd() { return guarded(__func__, endGroup); }
