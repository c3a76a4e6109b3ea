// Writes a call's table as records of 64-bit words, which its Plan reads with Builder::field().
#pragma once

#include <cstdint>
#include <cstring>
#include <span>
#include <type_traits>
#include <vector>

#include "core/units.h"

namespace hcomm::ops {

// Offsets are in bytes. Clearing keeps the memory, so that a warm call allocates none.
class Table {
 public:
  void clear() { words_.clear(); }
  uint64_t end() const { return words_.size() * kWord; }
  std::span<const uint64_t> words() const { return words_; }

  // Both return where the first record lies.
  template <class Record>
  uint64_t append(const Record& record) {
    return appendAll(std::span(&record, 1));
  }
  template <class Record>
  uint64_t appendAll(std::span<const Record> records) {
    static_assert(std::has_unique_object_representations_v<Record> && sizeof(Record) % kWord == 0);
    const uint64_t start = end();
    words_.resize(words_.size() + records.size_bytes() / kWord);
    if (!records.empty()) std::memcpy(&words_[start / kWord], records.data(), records.size_bytes());
    return start;
  }

  template <class Record>
  void replace(uint64_t offset, const Record& record) {
    std::memcpy(&words_[offset / kWord], &record, sizeof record);
  }

 private:
  std::vector<uint64_t> words_;
};

}  // namespace hcomm::ops
