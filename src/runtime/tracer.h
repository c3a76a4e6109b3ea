// Opens a communicator's trace, and connects its two rows to the device.
#pragma once

#include <filesystem>

#include "core/trace.h"
#include "device/device_comm.h"

namespace hcomm::runtime {

class Tracer {
 public:
  // "trace.json" becomes "trace.<communicator>.rank<r>.json", so that no two ranks share a file.
  Tracer(const Config& config, const transport::Seat& seat)
      : file_(pathFor(config.tracePath, seat), seat.rank, config.name) {}

  TraceFile& file() { return file_; }

  void attach(device::Lane& lane) {
    lane.collective.track = &collectives_;
    lane.pairwise.track = &pairwise_;
  }

 private:
  static std::string pathFor(std::filesystem::path path, const transport::Seat& seat) {
    const auto communicator = static_cast<uint32_t>(seat.place.name[0] ^ seat.place.name[1]);
    return path.replace_extension(
        fmt::format("{:08x}.rank{}{}", communicator, seat.rank, path.extension().string()));
  }

  TraceFile file_;
  Track collectives_{file_, 0, "collectives"};
  Track pairwise_{file_, 1, "sends, receives and puts"};
};

}  // namespace hcomm::runtime
