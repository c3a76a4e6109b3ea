#!/usr/bin/env bash
# Fuzzes the bootstrap messages, the settings parser and the topology file's reader with libFuzzer.
#
#   scripts/fuzz.sh [SECONDS]   for each target; 60 by default
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname -- "${BASH_SOURCE[0]}")/common.sh"

seconds=${1:-60}
[[ $# -le 1 && $seconds =~ ^[1-9][0-9]*$ ]] || die "usage: scripts/fuzz.sh [SECONDS]"

require_packages "${BUILD_PACKAGES[@]}" clang libclang-rt-dev
BUILD_DIR=$BUILD_DIR/fuzz
configure -DCMAKE_C_COMPILER=clang -DCMAKE_CXX_COMPILER=clang++ -DCMAKE_BUILD_TYPE=None \
  -DHCOMM_SANITIZE=address,undefined,fuzzer-no-link -DHCOMM_BUILD_BENCH=OFF
build settings_fuzzer bootstrap_fuzzer topology_fuzzer

mkdir -p "$BUILD_DIR/corpus/topology"
cp "$SOURCE_DIR"/tests/fuzz/topologies/*.json "$BUILD_DIR/corpus/topology"
cd "$BUILD_DIR"
for target in settings bootstrap topology; do
  mkdir -p "corpus/$target"
  setarch --addr-no-randomize "./${target}_fuzzer" "corpus/$target" -max_total_time="$seconds" \
    -max_len=256 -timeout=10 -verbosity=0 -print_final_stats=1
done
