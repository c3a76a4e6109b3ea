# shellcheck shell=bash
# What the scripts share: getting the packages, configuring and building. It is sourced, not run.
# Its output goes to standard error, which leaves standard output to the program that follows.

has() { command -v "$1" >/dev/null; }

SOURCE_DIR=$(CDPATH='' cd -- "$(dirname -- "${BASH_SOURCE[0]}")/.." && pwd)
BUILD_DIR=$SOURCE_DIR/build
# shellcheck disable=SC2034
REPORTS_DIR=$BUILD_DIR/reports # The tests leave their JUnit reports here.
BUILD_PACKAGES=(g++ cmake libboost-dev libspdlog-dev libhwy-dev libcli11-dev nlohmann-json3-dev
  libhwloc-dev libgtest-dev libgmock-dev libbenchmark-dev pkg-config libboost-context-dev
  libeigen3-dev)
# shellcheck disable=SC2034
NETWORK_PACKAGES=(libucx-dev iproute2) # To span hosts, and to test that.
has ninja || has make || BUILD_PACKAGES+=(ninja-build)
has make || export CMAKE_GENERATOR=Ninja # For the projects that tests configure.

# shellcheck source=scripts/unpack.sh
source "$SOURCE_DIR/scripts/unpack.sh"

say() { printf '%s: %s\n' "${0##*/}" "$*" >&2; }

die() {
  say "$@"
  exit 1
}

is_installed() {
  dpkg-query --show --showformat='${db:Status-Status}\n' "$1" 2>/dev/null | grep -qx installed
}

as_root() {
  if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

can_be_root() { ((EUID == 0)) || { has sudo && sudo true; }; }

apt_install() {
  # One unreachable repository fails the update, but seldom the installation.
  as_root apt-get update -qq || say "some package lists could not be updated"
  as_root env DEBIAN_FRONTEND=noninteractive \
    apt-get install -qq --no-install-recommends -o DPkg::Lock::Timeout=120 "$@"
}

# Makes the named Debian packages available, by the best means that this user has.
require_packages() {
  if ! has apt-get || ! has dpkg-query; then
    say "without apt, install your system's equivalents of: $*"
    return
  fi

  local package missing=()
  for package; do
    is_installed "$package" || is_unpacked "$package" || missing+=("$package")
  done
  if ((${#missing[@]} > 0)); then
    local install=apt_install
    can_be_root || install=unpack_packages
    say "fetching ${missing[*]}"
    "$install" "${missing[@]}" >&2 ||
      die "that failed; as root, run: apt-get install ${missing[*]}"
  fi
  use_unpacked_packages
}

# Arguments go to cmake. A new directory gets a unity build; one that is configured stays as it is.
configure() {
  local defaults=()
  if [[ ! -e $BUILD_DIR/CMakeCache.txt ]]; then
    defaults=(-DCMAKE_UNITY_BUILD=ON)
    if has ninja; then defaults+=(-G Ninja); fi
  fi
  cmake -S "$SOURCE_DIR" -B "$BUILD_DIR" --log-level=WARNING "${defaults[@]}" "$@" >&2
}

# Builds the named targets.
build() {
  cmake --build "$BUILD_DIR" --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}" --target "$@" >&2
}

# Arguments go to ctest.
run_ctest() { ctest --test-dir "$BUILD_DIR" --output-on-failure --no-tests=error "$@"; }

# Prints the name of a program that makes conda environments, or fails if there is none.
find_conda() {
  local conda
  for conda in micromamba mamba conda; do
    has $conda && echo $conda && return
  done
  return 1
}

# create_conda_environment CONDA PREFIX PACKAGE...
create_conda_environment() {
  "$1" create --yes --quiet --prefix "$2" --override-channels --channel conda-forge "${@:3}" >&2
}
