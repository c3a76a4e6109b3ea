// Formats the numbers and tables of the text reports.
#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <iostream>
#include <stdexcept>
#include <string>
#include <vector>

namespace hcomm::bench {

// Uses the largest suffix that keeps the number exact, so that 4096 is "4K".
inline std::string formatSize(size_t bytes) {
  const char* suffix = "";
  for (const char* larger : {"K", "M", "G"}) {
    if (bytes == 0 || bytes % 1024 != 0) break;
    bytes /= 1024;
    suffix = larger;
  }
  return std::to_string(bytes) + suffix;
}

inline std::string twoDecimals(double value) { return fmt::format("{:.2f}", value); }

using Row = std::vector<std::string>;

// Prints right-aligned columns, each as wide as its widest cell. Headings start with '#', as in
// nccl-tests, so that scripts and plotting tools skip them.
inline void printTable(const std::vector<Row>& headings, std::vector<Row> rows) {
  rows.insert(rows.begin(), headings.begin(), headings.end());
  std::vector<size_t> widths;
  for (const Row& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  for (size_t line = 0; line < rows.size(); ++line) {
    std::cout << (line < headings.size() ? '#' : ' ');
    for (size_t i = 0; i < rows[line].size(); ++i) {
      std::cout << fmt::format("{:>{}}", rows[line][i], widths[i] + 2);
    }
    std::cout << '\n';
  }
}

inline void flushOutput() {
  if (!std::cout.flush()) throw std::runtime_error("cannot write to standard output");
}

}  // namespace hcomm::bench
