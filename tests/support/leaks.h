// Asks LeakSanitizer about a process that will not reach its check at exit.
#pragma once

namespace hcomm::test {

// Prints the leaks, if there are any. It is false in a build without LeakSanitizer.
bool hasLeaked();

}  // namespace hcomm::test
