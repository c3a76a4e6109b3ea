#!/usr/bin/env bash
# Installs what is missing, and times every operation against each MPI that is installed.
#
#   scripts/race.sh [--install-peers] [race.py's options]
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname -- "${BASH_SOURCE[0]}")/common.sh"

# install_peer NAME PACKAGE... fetches an MPI into the folder in which race.py looks.
install_peer() {
  local conda prefix=$BUILD_DIR/peers/$1
  [[ ! -e $prefix/bin/mpiexec ]] || return 0
  conda=$(find_conda) || die "--install-peers needs micromamba, mamba or conda"
  say "fetching ${*:2} into $prefix"
  create_conda_environment "$conda" "$prefix" "${@:2}"
}

options=()
for option; do
  case $option in
    --install-peers)
      install_peer openmpi5 openmpi=5 ucc ucx
      install_peer mpich5 mpich=5
      if [[ $(uname -m) == x86_64 ]]; then install_peer intelmpi impi_rt; fi
      ;;
    *) options+=("$option") ;;
  esac
done

require_packages "${BUILD_PACKAGES[@]}" python3-matplotlib
# Debian's matplotlib serves only the system's Python, which may not be the first in PATH.
python=python3
"$python" -c 'import matplotlib' 2>/dev/null || python=/usr/bin/python3
exec "$python" -B "$SOURCE_DIR/scripts/race.py" "${options[@]}"
