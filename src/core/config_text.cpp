#include "core/config_text.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <memory>
#include <system_error>

#include "core/error.h"
#include "core/quote.h"
#include "core/stdio_guard.h"
#include "core/units.h"

namespace hcomm {
namespace {

constexpr size_t kLongestTypedFile = 16 * kMiB;

[[noreturn]] void refuseFile(std::string_view name, std::string_view cause) {
  fail(hcommInvalidArgument, "{}: {}", quote(name), cause);
}

[[noreturn]] void refuseUnreadable(std::string_view name, int errorNumber) {
  refuseFile(name, "cannot read the file: " + std::generic_category().message(errorNumber));
}

void requireTypedSize(std::string_view name, size_t bytes) {
  if (bytes > kLongestTypedFile) refuseFile(name, "the file is larger than 16 MiB");
}

// `low` is the place of the low byte in each pair.
std::string narrowUtf16(std::string_view bytes, size_t low) {
  std::string text;
  for (size_t at = 0; at + 1 < bytes.size(); at += 2) {
    const char letter = bytes[at + low];
    const bool isAscii = bytes[at + 1 - low] == 0 && static_cast<unsigned char>(letter) < 0x80;
    text += isAscii ? letter : '?';
  }
  if (bytes.size() % 2 != 0) text += '?';
  return text;
}

std::string decodeTyped(std::string_view bytes) {
  if (bytes.starts_with("\xef\xbb\xbf")) return std::string(bytes.substr(3));
  if (bytes.starts_with("\xff\xfe")) return narrowUtf16(bytes.substr(2), 0);
  if (bytes.starts_with("\xfe\xff")) return narrowUtf16(bytes.substr(2), 1);
  // Without a mark, UTF-16 shows in the empty half of its first letter.
  if (bytes.size() >= 2 && (bytes[0] == 0) != (bytes[1] == 0)) {
    return narrowUtf16(bytes, bytes[0] == 0 ? 1 : 0);
  }
  return std::string(bytes);
}

}  // namespace

std::string readConfigFile(const std::string& path) {
  const StdioGuard stdio;
  // Without O_NONBLOCK, opening a FIFO would wait for a writer.
  const int fd = open(path.c_str(), O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
  if (fd < 0) refuseUnreadable(path, errno);
  const std::unique_ptr<FILE, int (*)(FILE*)> file(fdopen(fd, "rb"), fclose);
  if (!file) {
    close(fd);
    refuseUnreadable(path, ENOMEM);
  }
  struct stat status {};
  if (fstat(fd, &status) != 0) refuseUnreadable(path, errno);
  if (S_ISDIR(status.st_mode)) refuseFile(path, "it is a directory, not a file");
  if (!S_ISREG(status.st_mode)) refuseFile(path, "it is a pipe or a device, not a regular file");
  requireTypedSize(path, status.st_size);

  // The size is only a hint: the file may be growing.
  std::string bytes;
  std::string block(64 * kKiB, '\0');
  while (const size_t got = fread(block.data(), 1, block.size(), file.get())) {
    requireTypedSize(path, bytes.append(block, 0, got).size());
  }
  if (ferror(file.get()) != 0) refuseUnreadable(path, errno);
  return bytes;
}

ConfigText::ConfigText(std::string_view bytes, std::string_view name) : name_(name) {
  requireTypedSize(name, bytes.size());
  char previous = 0;
  for (const char letter : decodeTyped(bytes)) {
    if (letter == 0) refuse(text_.size(), "a NUL character; save the file as UTF-8 or UTF-16 text");
    if (letter != '\n' || previous != '\r') text_ += letter == '\r' ? '\n' : letter;
    previous = letter;
  }
}

void ConfigText::refuse(size_t offset, std::string_view cause) const {
  const std::string_view before = std::string_view(text_).substr(0, offset);
  const std::string_view line = before.substr(before.rfind('\n') + 1);  // npos + 1 is 0.
  const auto beginsLetter = [](char byte) { return (byte & 0xc0) != 0x80; };
  fail(hcommInvalidArgument, "{}, line {}, column {}: {}", quote(name_),
       std::ranges::count(before, '\n') + 1, std::ranges::count_if(line, beginsLetter) + 1, cause);
}

}  // namespace hcomm
