#!/usr/bin/env bash
# Builds with conda-forge's current compiler, CMake and libraries, into build/current/, and runs the
# quick tests there.
#
#   scripts/current-libraries.sh [ENVIRONMENT [ctest's options]]
#
# ENVIRONMENT is the folder of a conda environment, build/current-env by default. If it doesn't
# exist, micromamba, mamba or conda makes it; without them, the exit code is 77.
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname -- "${BASH_SOURCE[0]}")/common.sh"

# The lower bounds stop the solver from settling a conflict with a release that is years old.
PACKAGES=(gcc gxx cmake ninja pkg-config 'libboost-devel>=1.91' 'fmt>=11' 'spdlog>=1.15' 'eigen>=5'
  'libhwy>=1.3' 'cli11>=2.5' 'gtest>=1.17' gmock benchmark nlohmann_json 'ucx>=1.19'
  libhwloc libxml2-devel) # hwloc's pkg-config file asks for libxml2's.

[[ ${1:-} != -* ]] || die "usage: scripts/current-libraries.sh [ENVIRONMENT [ctest's options]]"
prefix=$(realpath --canonicalize-missing -- "${1:-$BUILD_DIR/current-env}")

if [[ ! -e $prefix ]]; then
  if ! conda=$(find_conda); then
    say "skipped: it needs micromamba, mamba or conda"
    exit 77
  fi
  say "fetching conda-forge's compiler and libraries into $prefix"
  create_conda_environment "$conda" "$prefix" "${PACKAGES[@]}"
fi
[[ -x $prefix/bin/g++ ]] || die "$prefix has no g++; it needs these packages: ${PACKAGES[*]}"

# The system's MPI belongs to the system's libraries. -Og builds quickly, and runs quickly enough.
PATH=$prefix/bin:$PATH
BUILD_DIR=$BUILD_DIR/current
configure -DCMAKE_C_COMPILER="$prefix/bin/gcc" -DCMAKE_CXX_COMPILER="$prefix/bin/g++" \
  -DCMAKE_PREFIX_PATH="$prefix" -DCMAKE_BUILD_TYPE=None -DCMAKE_CXX_FLAGS=-Og \
  -DCMAKE_DISABLE_FIND_PACKAGE_MPI=ON
build all
run_ctest --label-exclude '^long$' "${@:2}"
