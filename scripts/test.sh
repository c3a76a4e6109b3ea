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
  '') selection=--label-exclude ;;
  long) selection=--label-regex ;;
  torch | 'torch '*) exec "$SOURCE_DIR/scripts/torch.sh" test "${@:2}" ;;
  *) die "unknown argument '$*'; usage: scripts/test.sh [torch] [long]" ;;
esac

require_packages "${BUILD_PACKAGES[@]}" "${NETWORK_PACKAGES[@]}"
configure -DHCOMM_BUILD_TESTS=ON
build all
mkdir -p "$REPORTS_DIR"
run_ctest --output-junit "$REPORTS_DIR/ctest.xml" "$selection" '^long$'
