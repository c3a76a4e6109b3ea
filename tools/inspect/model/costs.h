// What the cost model assumes of the hardware, besides what a topology says of its links.
#pragma once

namespace hcomm::inspect {

// Round numbers for a server of accelerators. None is a measurement.
struct Costs {
  double linkBytesPerSecond = 25e9;  // In each direction.
  double linkSeconds = 1e-6;
  double memoryBytesPerSecond = 1000e9;  // A rank's own memory, reads and writes together.
  double doorbellSeconds = 1e-6;
  double expansionSeconds = 0.05e-6;  // Per task.
};

}  // namespace hcomm::inspect
