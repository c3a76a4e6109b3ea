#!/usr/bin/env bash
# Runs the seeded mixture of operations, engines, sizes and delays at 2, 5 and 8 ranks, all at once.
#
#   scripts/soak.sh [SECONDS [SEED]]   600 seconds and a random seed by default
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname -- "${BASH_SOURCE[0]}")/common.sh"

export HCOMM_SOAK_SECONDS=${1:-600} HCOMM_SOAK_SEED=${2:-$RANDOM}
[[ $# -le 2 && $HCOMM_SOAK_SECONDS$HCOMM_SOAK_SEED =~ ^[0-9]+$ ]] ||
  die "usage: scripts/soak.sh [SECONDS [SEED]]"

require_packages "${BUILD_PACKAGES[@]}"
configure -DHCOMM_BUILD_TESTS=ON
build hcomm-test

say "seed $HCOMM_SOAK_SEED"
printf '%s\n' 2 5 8 |
  xargs --max-procs=3 -I{} "$BUILD_DIR/hcomm-test" --gtest_brief=1 --gtest_filter='Quick/Mixtures.*/{}'
