#!/usr/bin/env bash
# Builds the layer for conda-forge's MPICH 5, and runs sessions.c with it. Debian 12's MPIs can't
# start again once they have ended.
#
#   sessions.sh FOLDER LIBHCOMM CC CXX [mpiexec's options]
#
# MPICH is fetched into FOLDER/env, unless it is there already.
set -euo pipefail

folder=$1 library=$2 cc=$3 cxx=$4
source=$(realpath -- "$(dirname -- "$0")/../..")
prefix=$folder/env
mkdir -p -- "$folder"

if [[ ! -e $prefix ]]; then
  conda=$(type -P micromamba || type -P mamba || type -P conda || true)
  if [[ -z $conda ]]; then
    echo "skipped: it needs micromamba, mamba or conda"
    exit 77
  fi
  "$conda" create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge 'mpich>=5'
fi

cd -- "$folder"
mpi=(-I"$prefix/include" -L"$prefix/lib" -lmpi "-Wl,-rpath,$prefix/lib:$folder:${library%/*}")
printf '#include "%s"\n' "$source"/bindings/mpi/*.cpp >layer.cpp
"$cxx" -std=c++20 -shared -fPIC -DMPICH_SKIP_MPICXX -I"$source/include" layer.cpp "$library" \
  "${mpi[@]}" -Wl,--version-script="$source/bindings/mpi/exports.map" -o libhcomm_mpi.so
"$cc" -D_GNU_SOURCE "$source/tests/mpi/sessions.c" -L. -lhcomm_mpi "${mpi[@]}" -o sessions

# glibc then overwrites what is freed, so that using it goes wrong.
export MALLOC_PERTURB_=165 GLIBC_TUNABLES=glibc.malloc.tcache_count=0
for steps in Aa ABab ABba AaBb AaAaAa IAaF IAFa AIaF AIFa IFAa AaIF; do
  echo "$steps"
  timeout 60 "$prefix/bin/mpiexec" "${@:5}" -n 2 ./sessions "$steps"
done
