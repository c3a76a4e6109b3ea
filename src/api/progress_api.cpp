// C entry point: a thread's progress hook.
#include <utility>

#include "api/boundary.h"
#include "transport/sync/progress_hook.h"

using namespace hcomm;
using namespace hcomm::api;
using namespace hcomm::runtime;

hcommResult_t hcommThreadExchangeProgressHook(hcommProgressHook_t* hook) {
  return guarded(__func__, [&] { std::swap(required(hook, "hook"), transport::progressHook); });
}
