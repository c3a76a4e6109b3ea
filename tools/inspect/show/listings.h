// Plans and task lists as text.
#pragma once

#include <string>

#include "device/task.h"
#include "plan/plan.h"

namespace hcomm::inspect {

// A line for each step, numbered as the checker and the microcode's comments number them.
std::string listPlan(const plan::Plan& plan);

std::string describeTask(const device::Task& task, const device::TaskList& list);

}  // namespace hcomm::inspect
