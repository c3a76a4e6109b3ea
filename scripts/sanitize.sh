#!/usr/bin/env bash
# Runs the library's tests under a sanitizer, in a build directory of its own.
#
#   scripts/sanitize.sh address   the suites of one host, under AddressSanitizer and UBSan
#   scripts/sanitize.sh thread    the tests whose ranks or callers are threads, under ThreadSanitizer
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname -- "${BASH_SOURCE[0]}")/common.sh"

case "$*" in
  address)
    sanitizers=address,undefined
    programs=(hcomm-test hcomm-ccu-test hcomm-kernel-test hcomm-moe-test)
    # The matrix at 1 to 5 ranks reaches the same code as at 8 and 17, in a fraction of the time.
    filter='-Long*:Quick/Collectives.*_8:Quick/Collectives.*_17:Quick/Mixtures.*/8'
    # UBSan needs a descriptor of its own to look at an object.
    filter+=':Refusals.OfDescriptors*'
    # UCX patches mmap, as the sanitizer does. That rules out hcomm-hosts-test too.
    filter+=':*CrossHosts*'
    ;;
  thread)
    sanitizers=thread
    programs=(hcomm-test)
    # It sees only the threads of one process, so ranks that are processes would show it nothing.
    filter='Threads.*:InitAll.*:Quick/OneThread.*:Quick/Streams.*:Sends.*:Events.*:Callbacks.*'
    filter+=':Quick/Graphs.*:Quick/Deaths.ByAbort*'
    ;;
  *) die "usage: scripts/sanitize.sh address|thread" ;;
esac

require_packages "${BUILD_PACKAGES[@]}"
BUILD_DIR=$BUILD_DIR/$1
reports=$REPORTS_DIR/$1
configure -DHCOMM_SANITIZE="$sanitizers" -DHCOMM_BUILD_BENCH=OFF -DHCOMM_WITH_UCX=OFF \
  -DCMAKE_BUILD_TYPE=None -DCMAKE_UNITY_BUILD=ON
build "${programs[@]}"

export UBSAN_OPTIONS=print_stacktrace=1 TSAN_OPTIONS=halt_on_error=1

# Runs some programs, and fails if any does.
run() {
  local program status=0
  for program; do
    # GCC 12's runtimes cannot cope with the wider address randomisation of recent kernels.
    setarch --addr-no-randomize "$BUILD_DIR/$program" --gtest_brief=1 --gtest_filter="$filter" \
      --gtest_output="xml:$reports/$program.xml" ||
      { say "failed: $program" && status=1; }
  done
  return $status
}

# The first takes longer than the rest together, and much of that is waiting.
run "${programs[0]}" &
first=$!
run "${programs[@]:1}" || rest=$?
wait $first
exit "${rest:-0}"
