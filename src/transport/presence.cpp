#include "transport/presence.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <cerrno>
#include <map>
#include <mutex>
#include <vector>

#include "core/error.h"
#include "core/per_process.h"

namespace hcomm::transport {
namespace {

// Closing any descriptor of a file drops all of the process's locks on it. So where ranks are
// threads of one process, their descriptors stay open until the last of them has left.
struct OpenSegments {
  struct Segment {
    std::vector<FileDescriptor> descriptors;
    int ranks = 0;
  };
  std::mutex mutex;
  std::map<ino_t, Segment> byInode;
};

flock lockOf(int rank) {
  flock lock{};
  lock.l_type = F_WRLCK;
  lock.l_start = rank;
  lock.l_len = 1;
  return lock;
}

}  // namespace

Presence::Presence(FileDescriptor segment, int rank) : file_(segment.get()) {
  struct stat status {};
  if (fstat(file_, &status) != 0) failSystem("identify the shared segment", errno);
  inode_ = status.st_ino;

  auto& open = perProcess<OpenSegments>();
  const std::lock_guard guard(open.mutex);
  const flock lock = lockOf(rank);
  if (fcntl(file_, F_SETLK, &lock) != 0) failSystem("lock the shared segment", errno);
  OpenSegments::Segment& shared = open.byInode[inode_];
  shared.descriptors.push_back(std::move(segment));
  ++shared.ranks;
}

Presence::~Presence() {
  auto& open = perProcess<OpenSegments>();
  const std::lock_guard guard(open.mutex);
  if (--open.byInode[inode_].ranks == 0) open.byInode.erase(inode_);
}

std::optional<pid_t> Presence::processOf(int rank) const {
  // Unlike F_GETLK, this also sees the locks of our own process.
  flock lock = lockOf(rank);
  if (fcntl(file_, F_OFD_GETLK, &lock) != 0) return 0;
  if (lock.l_type == F_UNLCK) return std::nullopt;
  return std::max(lock.l_pid, 0);
}

}  // namespace hcomm::transport
