#!/usr/bin/env bash
# Installs what is missing, builds the benchmark into build/ and compares the engines.
#
#   scripts/bench.sh [--ranks N] [hcomm-bench's options]
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname -- "${BASH_SOURCE[0]}")/common.sh"

ranks=2
options=()
while (($# > 0)); do
  case $1 in
    --ranks=*) ranks=${1#*=} ;;
    --ranks)
      shift
      ranks=${1:-}
      ;;
    -h | --help)
      say "--ranks N sets the number of ranks (default 2); other options go to hcomm-bench"
      options+=("$1")
      ;;
    *) options+=("$1") ;;
  esac
  [[ $ranks =~ ^[1-9][0-9]*$ ]] || die "--ranks takes a positive number, not '$ranks'"
  shift
done

require_packages "${BUILD_PACKAGES[@]}"
configure -DHCOMM_BUILD_TOOLS=ON -DHCOMM_BUILD_BENCH=ON
build hcomm-run hcomm-bench
exec "$BUILD_DIR/hcomm-run" -n "$ranks" "$BUILD_DIR/hcomm-bench" "${options[@]}"
