#!/usr/bin/env bash
# Installs what is missing, builds into build/ and runs the tests.
#
#   scripts/test.sh                all but the long tests
#   scripts/test.sh long           only the long tests
#   scripts/test.sh torch [long]   the same for the PyTorch binding; see scripts/torch.sh
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname -- "${BASH_SOURCE[0]}")/common.sh"

case "$*" in
  '') selection=--label-exclude jobs=2 ;;
  long) selection=--label-regex jobs=1 ;;
  torch | 'torch '*) exec "$SOURCE_DIR/scripts/torch.sh" test "${@:2}" ;;
  *) die "unknown argument '$*'; usage: scripts/test.sh [torch] [long]" ;;
esac

require_packages "${BUILD_PACKAGES[@]}" "${NETWORK_PACKAGES[@]}"
configure -DHCOMM_BUILD_TESTS=ON
build all
mkdir -p "$REPORTS_DIR"

# These suites don't mind sharing the cores. The rest start launchers, or UCX's polling threads.
shared='^(library|ccu|kernel|moe|plans|simd)\.'
status=0
run_ctest --output-junit "$REPORTS_DIR/ctest.xml" "$selection" '^long$' --tests-regex "$shared" \
  --parallel "$jobs" || status=$?
run_ctest --output-junit "$REPORTS_DIR/ctest-serial.xml" "$selection" '^long$' \
  --exclude-regex "$shared" || status=$?
exit $status
