#!/usr/bin/env bash
# Cross-builds the library and its numeric tests for aarch64, and runs those under qemu-user.
#
# This checks the NEON kernels. It does not check Arm's memory ordering: qemu runs on the host's.
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname -- "${BASH_SOURCE[0]}")/common.sh"

(($# == 0)) || die "usage: scripts/aarch64.sh"
require_packages "${BUILD_PACKAGES[@]}" g++-aarch64-linux-gnu qemu-user
BUILD_DIR=$BUILD_DIR/aarch64
sysroot=$BUILD_DIR/sysroot

# Unpacks arm64 libraries beside the build, with apt state of its own, so the system stays as it is.
fetch_sysroot() {
  local state=$BUILD_DIR/apt package
  local options=(-qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o "Dir::State=$state"
    -o Dir::State::status=/dev/null -o "Dir::Cache=$state" -o "APT::Sandbox::User=$(id -un)")
  mkdir -p "$state/lists/partial"
  apt-get "${options[@]}" update
  cd "$state"
  # The run-time packages' names carry versions, which the host's copies give.
  for package in $(dpkg-query --show --showformat='${Package}\n' 'libhwy[0-9]*' 'libfmt[0-9]*' \
    'libspdlog[0-9]*' 'libboost-context[0-9]*-dev' 'libhwloc[0-9]*') libhwy-dev libgtest-dev \
    libgmock-dev libfmt-dev libspdlog-dev libhwloc-dev; do
    if is_installed "$package"; then apt-get "${options[@]}" download "$package"; fi
  done
  for package in *.deb; do dpkg-deb --extract "$package" "$sysroot.partial"; done
  mv "$sysroot.partial" "$sysroot"
}
[[ -d $sysroot ]] || (fetch_sysroot)

# Eigen, nlohmann/json and the rest of Boost are only headers, so the host's serve.
export PKG_CONFIG_SYSROOT_DIR=$sysroot PKG_CONFIG_LIBDIR=$sysroot/usr/lib/aarch64-linux-gnu/pkgconfig
configure -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR=aarch64 \
  -DCMAKE_C_COMPILER=aarch64-linux-gnu-gcc -DCMAKE_CXX_COMPILER=aarch64-linux-gnu-g++ \
  -DCMAKE_CXX_FLAGS="-isystem $sysroot/usr/include/aarch64-linux-gnu" \
  -DCMAKE_PREFIX_PATH="$sysroot/usr" -DBoost_NO_BOOST_CMAKE=ON -DHCOMM_BUILD_BENCH=OFF \
  -DHCOMM_BUILD_TOOLS=OFF -DHCOMM_BUILD_MPI=OFF -DHCOMM_WITH_UCX=OFF
build hcomm hcomm-simd-test

qemu-aarch64 -L /usr/aarch64-linux-gnu -E "LD_LIBRARY_PATH=$sysroot/usr/lib/aarch64-linux-gnu" \
  "$BUILD_DIR/hcomm-simd-test" --gtest_brief=1
