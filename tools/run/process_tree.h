// Owns every process that descends from this one, however it detaches itself.
#pragma once

#include <sys/types.h>

#include <vector>

namespace hcomm::run {

// A process can leave its group and its session, but not its subreaper: when its parent dies, it
// becomes our child. Children that this process inherited, such as the one that `> >(tee log)`
// creates, are not part of the job and are left alone.
class ProcessTree {
 public:
  ProcessTree();
  ProcessTree(const ProcessTree&) = delete;
  ProcessTree& operator=(const ProcessTree&) = delete;
  ~ProcessTree() { killAll(); }

  // Sends SIGTERM to every descendant.
  void terminateAll() const;

  // Kills every descendant, and returns once they are gone.
  void killAll() const;

 private:
  std::vector<pid_t> children() const;

  std::vector<pid_t> inherited_;
};

}  // namespace hcomm::run
