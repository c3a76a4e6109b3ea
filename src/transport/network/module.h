// Loads the UCX module, which a job on one host never does.
#pragma once

#include <memory>

#include "transport/network/net_plugin.h"

namespace hcomm::transport {

// Without the module, a SystemError that says what to install.
std::unique_ptr<NetPlugin> openNetPlugin(int ranks, NetPlugin::Listener& listener);

}  // namespace hcomm::transport
