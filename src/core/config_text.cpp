#include "core/config_text.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <boost/algorithm/string/replace.hpp>
#include <boost/endian/arithmetic.hpp>
#include <boost/locale/encoding_utf.hpp>
#include <cerrno>
#include <system_error>

#include "core/error.h"
#include "core/quote.h"
#include "core/scope_exit.h"
#include "core/stdio_guard.h"
#include "core/units.h"

namespace hcomm {
namespace {

[[noreturn]] void refuseFile(std::string_view name, std::string_view cause) {
  fail(hcommInvalidArgument, "{}: {}", quote(name), cause);
}

[[noreturn]] void refuseUnreadable(std::string_view name) {
  refuseFile(name, "cannot read the file: " + std::generic_category().message(errno));
}

void requireConfigSize(std::string_view name, size_t bytes) {
  if (bytes > 16 * kMiB) refuseFile(name, "the file is larger than 16 MiB");
}

template <class CodeUnit>
std::string utf16ToUtf8(std::string_view bytes) {
  const auto* first = reinterpret_cast<const CodeUnit*>(bytes.data());
  std::u16string units(first, first + bytes.size() / 2);
  // Only comments may hold surrogates, and an unpaired one would swallow the end of its comment.
  std::ranges::replace_if(
      units, [](char16_t unit) { return (unit & 0xf800) == 0xd800; }, u'?');
  return boost::locale::conv::utf_to_utf<char>(units);
}

// JSON starts with an ASCII character, so UTF-16 starts with a byte-order mark or has a zero in its
// first two bytes. Other text needs no decoding, since all but its comments is ASCII.
std::string decodeConfig(std::string_view bytes) {
  if (bytes.starts_with("\xfe\xff") || bytes.starts_with('\0')) {
    return utf16ToUtf8<boost::endian::big_uint16_t>(bytes);
  }
  if (bytes.starts_with("\xff\xfe") || bytes.find('\0') == 1) {
    return utf16ToUtf8<boost::endian::little_uint16_t>(bytes);
  }
  return std::string(bytes);
}

}  // namespace

std::string readConfigFile(const std::string& path) {
  const StdioGuard stdio;
  // Without O_NONBLOCK, opening a FIFO would wait for a writer.
  const int fd = open(path.c_str(), O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
  if (fd < 0) refuseUnreadable(path);
  const ScopeExit closed([fd] { close(fd); });
  struct stat status {};
  if (fstat(fd, &status) != 0) refuseUnreadable(path);
  if (S_ISDIR(status.st_mode)) refuseFile(path, "it is a directory, not a file");
  if (!S_ISREG(status.st_mode)) refuseFile(path, "it is a pipe or a device, not a regular file");

  std::string bytes;
  std::string block(64 * kKiB, '\0');
  while (const ssize_t got = read(fd, block.data(), block.size())) {
    if (got < 0) refuseUnreadable(path);
    requireConfigSize(path, bytes.append(block, 0, got).size());
  }
  return bytes;
}

ConfigText::ConfigText(std::string_view bytes, std::string_view name) : name_(name) {
  requireConfigSize(name, bytes.size());
  text_ = decodeConfig(bytes);
  if (text_.starts_with("\xef\xbb\xbf")) text_.erase(0, 3);
  boost::replace_all(text_, "\r\n", "\n");
  std::ranges::replace(text_, '\r', '\n');
  if (const size_t nul = text_.find('\0'); nul != std::string::npos) {
    refuse(nul, "a NUL character; save the file as UTF-8 or UTF-16 text");
  }
}

void ConfigText::refuse(size_t offset, std::string_view cause) const {
  const std::string_view before = std::string_view(text_).substr(0, offset);
  const std::string_view line = before.substr(before.rfind('\n') + 1);  // npos + 1 is 0.
  const auto beginsCharacter = [](char byte) { return (byte & 0xc0) != 0x80; };
  fail(hcommInvalidArgument, "{}, line {}, column {}: {}", quote(name_),
       std::ranges::count(before, '\n') + 1, std::ranges::count_if(line, beginsCharacter) + 1,
       cause);
}

}  // namespace hcomm
