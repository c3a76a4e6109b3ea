// Text in right-aligned columns, each as wide as its widest cell.
#pragma once

#include <algorithm>
#include <iomanip>
#include <ostream>
#include <string>
#include <vector>

namespace hcomm::bench {

using Row = std::vector<std::string>;

// Headings start with '#', as in nccl-tests, so that scripts and plotting tools skip them.
inline void printTable(std::ostream& out, const std::vector<Row>& headings, std::vector<Row> rows) {
  rows.insert(rows.begin(), headings.begin(), headings.end());
  std::vector<size_t> widths;
  for (const Row& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  for (size_t line = 0; line < rows.size(); ++line) {
    out << (line < headings.size() ? '#' : ' ');
    for (size_t i = 0; i < rows[line].size(); ++i) out << std::setw(widths[i] + 2) << rows[line][i];
    out << '\n';
  }
}

}  // namespace hcomm::bench
