#!/usr/bin/env bash
# Runs an MPI program without the layer and with it. Each rank writes results.RANK, which must be
# the same both times, and expected.RANK, which the layer's report must match.
#
#   compare.sh PRELOAD LAUNCHER... -- PROGRAM...
#
# PRELOAD is the layer, or the layer and a PMPI tool in either order with a colon between them. The
# tool is in both runs, and must write the same tool.RANK.
set -euo pipefail

preload=$1
tool=$(tr : '\n' <<<"$preload" | sed '/libhcomm_mpi[^/]*$/d')
shift
launcher=()
while [[ $1 != -- ]]; do
  launcher+=("$1")
  shift
done
shift

folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
mkdir "$folder/plain" "$folder/layered"

cd "$folder/plain"
"${launcher[@]}" env LD_PRELOAD="$tool" "$@"
cd ../layered
# The long wait makes what is taken independent of timing.
"${launcher[@]}" env LD_PRELOAD="$preload" HCOMM_MPI_REPORT=1 HCOMM_MPI_MAX_WAIT=100 "$@" 2>stderr || {
  cat stderr >&2
  exit 1
}

test -s results.0
[[ -z $tool ]] || test -s tool.0
diff --recursive --exclude=stderr ../plain .
diff <(cat expected.*) <(grep '^hcomm' stderr | sort)
echo "$(cat results.* | wc -l) results are the same"
cat expected.0
