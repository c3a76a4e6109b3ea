#!/usr/bin/env bash
# Shows that includes.sh and symbols.sh fail when they should, and say why.
#
#   checks_test.sh LIBHCOMM
set -euo pipefail

here=$(dirname -- "$(realpath -- "$0")")
library=$1
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# refused MESSAGE SCRIPT ARGUMENT...
refused() {
  local said
  if said=$("$here/$2" "${@:3}") || [[ $said != *"$1"* ]]; then
    echo "$2 should have failed with \"$1\", but said \"$said\""
    exit 1
  fi
}

# ---- Includes ----

tree=$scratch/tree
for part in src/{runtime,ops,engines,device,transport,plan,topology,core,new} bindings/mpi include/hcomm; do
  mkdir -p "$tree/$part"
  touch "$tree/$part/a.h"
done
mkdir "$tree/src/api"
echo '#include "runtime/a.h"' >"$tree/src/api/boundary.h"
"$here/includes.sh" "$tree"

# with_include FOLDER HEADER MESSAGE
with_include() {
  echo "#include $2" >"$tree/$1/b.h"
  refused "$1/b.h:1: $3" includes.sh "$tree"
  rm "$tree/$1/b.h"
}

with_include src/ops '"transport/a.h"' "src/ops may not include transport/a.h"
with_include src/engines '"ops/a.h"' "src/engines may not include ops/a.h"
with_include src/runtime '"api/boundary.h"' "src/runtime may not include api/boundary.h"
with_include src/engines '"runtime/a.h"' "src/engines may not include runtime/a.h"
with_include src/device '<engines/a.h>' "src/device may not include engines/a.h"
with_include src/transport '"device/a.h"' "src/transport may not include device/a.h"
with_include src/plan '"transport/a.h"' "src/plan may not include transport/a.h"
with_include src/topology '"plan/a.h"' "src/topology may not include plan/a.h"
with_include src/core '"topology/a.h"' "src/core may not include topology/a.h"
with_include src/api '<vector>' "src/api holds only entry points"
with_include bindings/mpi '"core/a.h"' "bindings/mpi may not include core/a.h"
with_include include/hcomm '<core/a.h>' "include/hcomm may not include core/a.h"
with_include src/core '"../api/a.h"' "../api/a.h must be named from"
with_include bindings/mpi '"src/core/a.h"' "src/core/a.h is not in"
with_include src/new '<vector>' "src/new has no rule"

# ---- Symbols ----

list=$scratch/list.txt
headers=$here/../../include

grep -vx hcommBarrier "$here/symbols/hcomm.txt" >"$list"
refused "hcommBarrier is exported, but not listed" symbols.sh exported "$list" "$library"
refused "hcommBarrier is declared, but not listed" symbols.sh declared "$list" "$headers"

printf '%s\n' hcommBarrier 'hcommGone tagged' >>"$list"
"$here/symbols.sh" exported "$list" "$library"
refused "hcommGone is listed, but not exported" symbols.sh exported "$list" "$library" tagged
refused "hcommGone is listed, but not declared" symbols.sh declared "$list" "$headers" tagged
