#include "output_tagger.h"

#include <poll.h>

#include <algorithm>
#include <array>
#include <string_view>

namespace hcomm::run {
namespace {

constexpr size_t kPipeCapacity = 64 << 10;
// Output with no newline in it must not fill the memory.
constexpr size_t kLongestLine = 1 << 20;

std::error_code writeAll(int fd, std::string_view text) {
  while (!text.empty()) {
    if (const ssize_t written = write(fd, text.data(), text.size()); written >= 0) {
      text.remove_prefix(written);
    } else if (errno == EAGAIN) {  // Another program made the shared descriptor non-blocking.
      pollfd writable{fd, POLLOUT};
      poll(&writable, 1, -1);
    } else if (errno != EINTR) {
      return {errno, std::generic_category()};
    }
  }
  return {};
}

}  // namespace

FileDescriptor OutputTagger::connect(int rank, int destination) {
  Pipe pipe = Pipe::open();
  sources_.push_back({std::move(pipe.reader), destination, '[' + std::to_string(rank) + "] "});
  return std::move(pipe.writer);
}

std::error_code OutputTagger::run() {
  std::vector<pollfd> watched;
  while (!sources_.empty()) {
    watched.clear();
    for (const Source& source : sources_) watched.push_back({source.pipe.get(), POLLIN});
    if (poll(watched.data(), watched.size(), -1) < 0 && errno != EINTR) {
      error_.assign(errno, std::generic_category());
      sources_.clear();
    }
    for (size_t i = 0; i < sources_.size(); ++i) {
      if (watched[i].revents != 0 && sources_[i].pipe.isOpen()) copyFrom(sources_[i]);
    }
    std::erase_if(sources_, [](const Source& source) { return !source.pipe.isOpen(); });
  }
  return error_;
}

void OutputTagger::copyFrom(Source& source) {
  std::array<char, kPipeCapacity> buffer;
  const ssize_t received = read(source.pipe.get(), buffer.data(), buffer.size());
  if (received <= 0) source.pipe = {};

  std::string& line = source.unfinishedLine;
  std::string tagged;
  const auto finishLine = [&] {
    tagged.append(source.tag).append(line).push_back('\n');
    line.clear();
  };
  std::string_view text(buffer.data(), std::max<ssize_t>(received, 0));
  for (size_t end = text.find('\n'); end != std::string_view::npos; end = text.find('\n')) {
    line += text.substr(0, end);
    text.remove_prefix(end + 1);
    finishLine();
  }
  line += text;
  if (line.size() > kLongestLine || (!source.pipe.isOpen() && !line.empty())) finishLine();

  if (const auto error = writeAll(source.destination, tagged)) abandon(source.destination, error);
}

// With their pipes closed the ranks get SIGPIPE, as they would have without tags under `| head`.
void OutputTagger::abandon(int destination, std::error_code why) {
  if (!error_ && why != std::errc::broken_pipe) error_ = why;
  for (Source& source : sources_) {
    if (source.destination == destination) source.pipe = {};
  }
}

}  // namespace hcomm::run
