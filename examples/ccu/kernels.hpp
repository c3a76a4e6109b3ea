// The tutorial's two kernels. Both are launched with an input's address and token, an output's
// address and token, and the input's length in bytes.
#pragma once

#include <hcomm/ccu.hpp>

#include "host.hpp"

namespace tutorial {

namespace ccu = hcomm::ccu;

struct Arguments {
  Arguments() {
    ccu::LoadArg(input.addr, 0);
    ccu::LoadArg(input.token, 1);
    ccu::LoadArg(output.addr, 2);
    ccu::LoadArg(output.token, 3);
    ccu::LoadArg(bytes, 4);
  }

  ccu::LocalAddr input, output;
  ccu::Variable bytes;
};

enum VariableSlot : uint8_t { kAddress, kToken };
enum NotifySlot : uint8_t { kReady, kDone };

// Tells every peer where some memory is, and so also that this rank is ready.
inline void announce(const Mesh& mesh, const ccu::LocalAddr& memory) {
  for (const int peer : mesh.peers) {
    ccu::WriteVariableWithNotify(mesh.channels[peer], memory.addr, kAddress, kReady, 0b01);
    ccu::WriteVariableWithNotify(mesh.channels[peer], memory.token, kToken, kReady, 0b10);
  }
}

inline void awaitAnnouncement(ccu::Channel channel, ccu::RemoteAddr& memory) {
  ccu::NotifyWait(channel, kReady, 0b11);
  memory.addr = ccu::GetResByChannel(channel, kAddress);
  memory.token = ccu::GetResByChannel(channel, kToken);
}

// Tells every peer that this rank has finished with its memory.
inline void sayDone(const Mesh& mesh) {
  for (const int peer : mesh.peers) ccu::NotifyRecord(mesh.channels[peer], kDone);
}

inline void awaitDone(const Mesh& mesh) {
  for (const int peer : mesh.peers) ccu::NotifyWait(mesh.channels[peer], kDone);
}

// Each rank writes its input into its own block of every rank's output.
inline void allGather(const void* frozen) {
  const Mesh& mesh = *static_cast<const Mesh*>(frozen);
  Arguments call;
  announce(mesh, call.output);

  const ccu::Variable offset = call.bytes * mesh.rank;
  const ccu::Array<ccu::Event> written(mesh.ranks);
  ccu::RemoteAddr theirs;
  for (const int peer : mesh.peers) {
    awaitAnnouncement(mesh.channels[peer], theirs);
    theirs.addr += offset;
    ccu::Write(mesh.channels[peer], theirs, call.input, call.bytes, written[peer]);
  }
  for (const int peer : mesh.peers) ccu::EventWait(written[peer]);
  sayDone(mesh);

  call.output.addr += offset;
  ccu::LocalCopy(call.output, call.input, call.bytes, written[mesh.rank]);
  ccu::EventWait(written[mesh.rank]);
  awaitDone(mesh);
}

// An AllReduce of float32 on 2 to 8 ranks. Each reads a tile of every rank's input into buffers,
// adds those up, and writes the sum once.
inline void bufferedSum(const void* frozen) {
  constexpr uint64_t kTile = HCOMM_CCU_BUFFER_BYTES;
  constexpr uint64_t kInstances = 4;
  constexpr uint64_t kRowShift = 14;  // A row is one tile for each instance.
  constexpr uint64_t kMostRows = 8191;
  static_assert(kInstances * kTile == 1 << kRowShift);

  const Mesh& mesh = *static_cast<const Mesh*>(frozen);
  const uint64_t ranks = mesh.ranks;
  Arguments call;
  announce(mesh, call.input);
  std::vector<ccu::RemoteAddr> inputs(ranks);
  for (const int peer : mesh.peers) awaitAnnouncement(mesh.channels[peer], inputs[peer]);

  // The body names the first instance's buffers and event. The group moves them for the others.
  const ccu::Array<ccu::CcuBuffer> buffers(kInstances * ranks);
  const ccu::Array<ccu::Event> events(kInstances);
  std::vector<ccu::CcuBuffer> tiles;
  tiles.reserve(ranks);
  for (uint32_t rank = 0; rank < ranks; ++rank) tiles.push_back(buffers[rank]);
  ccu::Variable length;
  const ccu::Func sumOneTile([&] {
    for (const int peer : mesh.peers) {
      ccu::Read(mesh.channels[peer], tiles[peer], inputs[peer], length, events[0], 1 << peer);
    }
    ccu::LocalCopy(tiles[mesh.rank], call.input, length, events[0], 1 << mesh.rank);
    ccu::EventWait(events[0], (1 << ranks) - 1);
    ccu::LocalReduce(tiles, length, hcommFloat32, hcommSum, events[0]);
    ccu::EventWait(events[0]);
    ccu::LocalCopy(call.output, tiles[0], length, events[0]);
    ccu::EventWait(events[0]);
  });
  const auto advance = [&](const ccu::Variable& bytes) {
    for (const int peer : mesh.peers) inputs[peer].addr += bytes;
    call.input.addr += bytes;
    call.output.addr += bytes;
    call.bytes -= bytes;
  };

  const ccu::Variable parallelCfg(uint64_t{1} << ccu::kParallelCfgLoops |
                                  (kInstances - 1) << ccu::kParallelCfgCopies);
  const ccu::Variable offsetCfg(kTile << ccu::kOffsetCfgAddress | ranks << ccu::kOffsetCfgBuffer |
                                1 << ccu::kOffsetCfgEvent);
  length = kTile;
  CCU_WHILE(call.bytes >= kInstances * kTile) {
    ccu::Variable rows = call.bytes >> kRowShift;
    CCU_IF(rows > kMostRows) { rows = kMostRows; }
    const ccu::Variable loopCfg = rows | kInstances * kTile << ccu::kLoopCfgStride;
    ccu::LoopGroup(parallelCfg, offsetCfg, kInstances, {ccu::Loop(loopCfg, sumOneTile)});
    advance(rows << kRowShift);
  }
  CCU_WHILE(call.bytes != 0) {  // The tail.
    CCU_IF(call.bytes < kTile) { length = call.bytes; }
    ccu::CallFunc(sumOneTile);
    advance(length);
  }
  sayDone(mesh);
  awaitDone(mesh);
}

}  // namespace tutorial
