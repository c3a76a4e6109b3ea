#!/usr/bin/env bash
# hcommCommInitFromEnv joins the job of the innermost launcher, or says what to set.
#
#   launchers_test.sh SUM_PROGRAM GROUP
#
# See launch.sh for the variables that it needs. Exits with 77 if the group can't run here.
# shellcheck disable=SC2016,SC2317 # Ranks expand their own variables, and functions are passed by name.
set -uo pipefail
sum=$1 group=$2
L=$(dirname -- "$(realpath -- "$0")")/launch.sh
status=0

# This test may itself be running under a launcher.
unset RANK WORLD_SIZE LOCAL_WORLD_SIZE MASTER_ADDR MASTER_PORT HCOMM_RANK HCOMM_NRANKS HCOMM_JOB_ID \
  HCOMM_RUN_UID HCOMM_COMM_ID HCOMM_LAUNCHER "${!SLURM_@}" "${!PMI_@}" "${!PMIX_@}" \
  "${!OMPI_COMM_@}" "${!TORCHELASTIC_@}"
export HCOMM_TIMEOUT=${HCOMM_TIMEOUT:-30} HCOMM_DEBUG=NONE

skip() {
  echo "skipped: $1"
  exit 77
}
need_openmpi() { [[ ${OPENMPI_RUN:-} ]] || skip "Open MPI is not installed"; }
need_mpich() { [[ ${MPICH_RUN:-} ]] || skip "MPICH is not installed"; }
need_pid_namespaces() { "$L" own-pids true || skip "it needs to make pid namespaces"; }
need_user_namespaces() {
  unshare --map-root-user unshare --map-user=4321 true || skip "it needs to make user namespaces"
}

# expect PATTERN COMMAND...: the ranks' lines, sorted and joined by spaces, match the pattern.
expect() {
  local output
  output=$("${@:2}" | LC_ALL=C sort | paste -sd ' ')
  [[ $output =~ ^($1)$ ]] && return
  printf 'FAILED: %s\n  wanted: %s\n  got:    %s\n' "${*:2}" "$1" "$output"
  status=1
}
readonly alone='0/1=1' pair='0/2=2 1/2=2' two_pairs='0/2=2 0/2=2 1/2=2 1/2=2'
readonly apart='0/2=2 0/2=200 1/2=2 1/2=200'
refusals() { printf 'error: [^=]*%s[^=]* error: [^=]*%s[^=]*' "$1" "$1"; }

# two_jobs RANK_VARIABLE COMMAND...: rank 0 of one job and rank 1 of the other arrive first.
two_jobs() {
  "${@:2}" "$L" late "$1" 1 "$sum" 1 &
  "${@:2}" "$L" late "$1" 0 "$sum" 100
  wait
}

# What must hold for every launcher: check_launcher LAUNCHER RANK_VARIABLE SIZE_VARIABLE
check_launcher() {
  local launcher=$1 rank=$2 size=$3 other
  local start=("$L" "$launcher" 2) copy=("$L" set "RANK=$rank" "WORLD_SIZE=$size")
  expect "$apart" two_jobs "$rank" "${start[@]}"
  expect "$pair" "$L" sbatch 4 "${start[@]}" "$sum"
  for other in hcomm-run srun torchrun; do
    expect "$two_pairs" "$L" "$other" 2 "${start[@]}" "$sum"
    expect "$two_pairs" "${start[@]}" "$L" "$other" 2 "$sum"
  done
  [[ $launcher != torchrun ]] || return 0

  # Copies of the launcher's numbers, with no key, or with one that another job has too.
  expect "$pair" "${start[@]}" "${copy[@]}" "$sum"
  expect "$pair" "${start[@]}" "$L" set "RANK=$rank" "$sum"
  expect "$apart" two_jobs RANK "${start[@]}" "$L" fork "${copy[@]}" MASTER_PORT=29500
  # Each rank starts a job of the same size.
  expect "$two_pairs" "${start[@]}" "$L" set "MASTER_PORT=$$+$rank" \
    bash -c 'for r in 0 1; do RANK=$r WORLD_SIZE=2 "$0" & done; wait' "$sum"
  # A wrapper makes two jobs of one.
  expect "$alone $alone" "${start[@]}" "$L" fork env HCOMM_RANK=0 HCOMM_NRANKS=1 "$sum"
  [[ $launcher != srun ]] || return 0

  expect "$alone $alone" "${start[@]}" env HCOMM_RANK=0 HCOMM_NRANKS=1 "$sum"
  # A pod's variables. With the second, rank 0 can't see that the wrapper has set anything.
  expect "$pair" env RANK=0 WORLD_SIZE=1 "${start[@]}" env MASTER_PORT=29500 "$sum"
  expect "$pair" env RANK=0 WORLD_SIZE=2 MASTER_PORT=29500 "${start[@]}" "$sum"
  expect "$pair" env RANK=0 WORLD_SIZE=2 MASTER_PORT=29500 "${start[@]}" "${copy[@]}" "$sum"
}

# check_hidden_ancestors LAUNCHER RANK_VARIABLE
check_hidden_ancestors() {
  local start=("$L" "$1" 2 "$L" own-pids)
  expect "$(refusals "set HCOMM_LAUNCHER to torchrun or $1")" \
    env RANK=0 WORLD_SIZE=1 "${start[@]}" "$sum"
  expect "$apart" two_jobs "$2" env RANK=0 WORLD_SIZE=1 "HCOMM_LAUNCHER=$1" "${start[@]}"
}

test_hcomm_run() {
  check_launcher hcomm-run HCOMM_RANK HCOMM_NRANKS
  expect "$pair" "$L" hcomm-run 2 env RANK=0 WORLD_SIZE=1 "$sum"
}

test_torchrun() {
  check_launcher torchrun RANK WORLD_SIZE
  expect "$pair" "$L" srun 1 "$L" torchrun 2 "$L" set SLURM_PROCID=RANK "$sum"
  # The variables without the launcher: only HCOMM_JOB_ID differs between these two jobs.
  by_hand() {
    for rank in 0 1; do RANK=$rank WORLD_SIZE=2 MASTER_PORT=$$ HCOMM_JOB_ID=${*: -1} "$@" & done
    wait
  }
  expect "$apart" two_jobs RANK by_hand
}

test_slurm() {
  check_launcher srun SLURM_PROCID SLURM_NTASKS
  expect "$alone" "$L" sbatch 4 "$sum"
  expect "$alone $alone" "$L" srun 2 "$L" sbatch 4 "$sum"
  # The daemon forwards the pod's variables, so they look as if a wrapper had set them.
  local in_pod=(env RANK=0 WORLD_SIZE=1 "$L" srun 2)
  expect "$(refusals 'set HCOMM_LAUNCHER to torchrun or srun')" "${in_pod[@]}" "$sum"
  expect "$pair" env HCOMM_LAUNCHER=srun "${in_pod[@]}" "$sum"
  # So may a daemon whose name hcomm doesn't know.
  expect 'error: .*set HCOMM_LAUNCHER to torchrun or srun' "$L" fork env RANK=0 WORLD_SIZE=1 \
    SLURM_PROCID=1 SLURM_NTASKS=2 SLURM_JOB_ID=$$ SLURM_STEP_ID=0 "$sum"
}

test_openmpi() {
  need_openmpi
  check_launcher openmpi OMPI_COMM_WORLD_RANK OMPI_COMM_WORLD_SIZE
}

test_mpich() {
  need_mpich
  check_launcher mpich PMI_RANK PMI_SIZE
  expect "$two_pairs" "$L" mpich 2 "$L" close-pmi "$L" mpich 2 "$sum"
  expect "$apart" two_jobs PMI_RANK "$L" mpich 2 "$L" close-pmi
  # Two jobs that have inherited one HCOMM_JOB_ID from an outer hcomm-run.
  export -f two_jobs
  expect "$apart" "$L" hcomm-run 1 env -u HCOMM_RANK "L=$L" "sum=$sum" \
    bash -c 'two_jobs PMI_RANK "$L" mpich 2'

  local by_port=(env "MPICH_RUN=$MPICH_RUN -pmi-port" "$L" mpich 2)
  expect "$(refusals '-pmi-port')" "${by_port[@]}" "$sum"
  expect "$(refusals '-pmi-port')" "$L" hcomm-run 1 "${by_port[@]}" "$sum"
  expect "$pair" "${by_port[@]}" "$L" set HCOMM_RANK=PMI_ID HCOMM_NRANKS=2 HCOMM_JOB_ID=$$ "$sum"
}

test_both_mpis() {
  need_openmpi
  need_mpich
  expect "$two_pairs" "$L" openmpi 2 "$L" mpich 2 "$sum"
  expect "$pair" "$L" mpich 1 "$L" openmpi 2 "$sum"
}

test_openmpi_pid_namespaces() {
  need_openmpi
  need_pid_namespaces
  check_hidden_ancestors openmpi OMPI_COMM_WORLD_RANK
}

test_mpich_pid_namespaces() {
  need_mpich
  need_pid_namespaces
  # Both proxies have the same pid.
  expect "$apart" two_jobs PMI_RANK "$L" own-pids "$L" mpich 2

  local blind=("$L" mpich 2 "$L" close-pmi "$L" own-pids)
  expect "$(refusals 'set HCOMM_JOB_ID')" "${blind[@]}" "$sum"
  expect "$pair" env HCOMM_JOB_ID=$$ "${blind[@]}" "$sum"
  # That id is the outer job's, and each of its ranks could start an inner one.
  expect "$(refusals 'set HCOMM_JOB_ID')" "$L" hcomm-run 1 env HCOMM_LAUNCHER=mpich "${blind[@]}" "$sum"

  if printf '6.9\n%s\n' "$(uname -r)" | sort -CV; then
    check_hidden_ancestors mpich PMI_RANK
  else # Nothing names a process of an outer namespace.
    expect "$(refusals 'set HCOMM_JOB_ID')" "$L" mpich 2 "$L" own-pids "$sum"
  fi
}

# check_user_namespaces LAUNCHER RANK_VARIABLE
check_user_namespaces() {
  local start=("$L" "$1" 2 "$L" as-user) outer=(unshare --map-user=77 --map-group=77)
  expect "$pair" "${start[@]}" 4321 "$2" "$sum"
  expect "$pair" "${outer[@]}" "${start[@]}" 4321 "$2" "$sum"
  expect "$pair" "${outer[@]}" "${start[@]}" 77 "$2" "$sum"
}

test_user_namespaces() {
  need_user_namespaces
  check_user_namespaces hcomm-run HCOMM_RANK
  check_user_namespaces torchrun RANK
  check_user_namespaces srun SLURM_PROCID
  # The ancestors' environments are hidden from inside, but their names are not.
  expect "$two_pairs" "$L" srun 2 "$L" hcomm-run 2 unshare --map-user=4321 "$sum"
}

test_mpi_user_namespaces() {
  need_openmpi
  need_mpich
  need_user_namespaces
  expect "$pair" "$L" openmpi 2 "$L" as-user 4321 OMPI_COMM_WORLD_RANK "$sum"
  expect "$pair" "$L" mpich 2 "$L" as-user 4321 PMI_RANK "$sum"
}

test_two_users() {
  setpriv --reuid 60001 --regid 60001 --clear-groups true || skip "it needs to become other users"

  # The build's folder may be closed to other users.
  copies=$(mktemp -d)
  trap 'rm -rf -- "$copies"' EXIT
  cp -- "$sum" "$(ldd "$sum" | awk '/libhcomm\.so/ { print $3 }')" "$copies"
  chmod -R a+rX "$copies"
  # Both users have chosen one key.
  rank_of_user() {
    LD_LIBRARY_PATH=$copies RANK=$1 WORLD_SIZE=2 MASTER_PORT=$$ "$L" late RANK "$2" \
      setpriv --reuid "$3" --regid "$3" --clear-groups "$copies/${sum##*/}" "$4"
  }
  both_users() {
    for rank in 0 1; do
      rank_of_user "$rank" 1 60001 1 &
      rank_of_user "$rank" 0 60002 100 &
    done
    wait
  }
  expect "$apart" both_users
}

# hcomm-run puts /dev/null in the place of a closed stream. The ranks report through a file.
test_closed_streams() {
  log=$(mktemp)
  trap 'rm -f -- "$log" "$log.out"' EXIT
  local streams option rank='
    "$1" >>"$0"
    for stream in $2; do
      [[ /proc/$PPID/fd/$stream -ef /dev/null ]] || echo "hcomm-run uses $stream" >>"$0"
    done
    echo output && echo errors >&2 || echo "cannot print" >>"$0"'
  run_closed() {
    : >"$log"
    "$L" close-streams "$1" "$HCOMM_RUN" -n 2 "$2" bash -c "$3" "$log" "$sum" "$1" >"$log.out" 2>&1
    echo "status $?"
    cat "$log"
  }
  for streams in 0 1 2 '0 1' '0 2' '1 2' '0 1 2'; do
    for option in --no-bind --tag-output; do
      expect "$pair status 0" run_closed "$streams" "$option" "$rank"
    done
    expect 'status 3' run_closed "$streams" --tag-output 'exit 3'
  done
}

"test_${group//-/_}" || exit
exit $status
