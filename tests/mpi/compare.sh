#!/usr/bin/env bash
# Runs an MPI program without the layer and with it. Each rank writes results.RANK, which must be
# the same both times, and expected.RANK, which the layer's report must match.
#
#   compare.sh LAYER LAUNCHER... -- PROGRAM...
set -euo pipefail

layer=$1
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
"${launcher[@]}" "$@"
cd ../layered
"${launcher[@]}" env LD_PRELOAD="$layer" HCOMM_MPI_REPORT=1 "$@" 2>stderr || {
  cat stderr >&2
  exit 1
}

test -s results.0
diff --recursive --exclude=stderr ../plain .
diff <(cat expected.*) <(grep '^hcomm' stderr | sort)
echo "$(cat results.* | wc -l) results are the same"
cat expected.0
