#!/usr/bin/env bash
# Runs a command under a launcher or a wrapper. They nest: launch.sh srun 2 launch.sh torchrun 2 sum.
#
#   launch.sh hcomm-run|openmpi|mpich|srun|torchrun RANKS COMMAND...
#   launch.sh WRAPPER ... COMMAND...
#
# Slurm and torchrun are simulated, with their variables and the names of their processes. The others
# are real, and HCOMM_RUN, OPENMPI_RUN and MPICH_RUN have their commands.
set -eu
role=$1
shift

rename_process() { printf %s "$1" >/proc/self/comm; }

# Like the real daemon, it has none of the user's variables itself, and is sent those for its tasks.
via_slurmstepd() {
  local title=$1 tasks=$2 variables
  shift 2
  mapfile -d '' variables < <(env -0)
  exec -c -a "slurmstepd: [$title]" bash "$0" slurmstepd "$tasks" "${variables[@]}" "$@"
}

case $role in
  hcomm-run) exec "$HCOMM_RUN" --no-bind -n "$@" ;;
  openmpi | mpich)
    variable=${role^^}_RUN
    read -ra launcher <<<"${!variable}"
    exec "${launcher[@]}" -n "$@" </dev/null
    ;;
  srun)
    export SLURM_JOB_ID=${SLURM_JOB_ID:-$$} SLURM_STEP_ID=$$ SLURM_STEP_NUM_NODES=1
    export SLURM_NTASKS=$1 SLURM_STEP_NUM_TASKS=$1
    unset SLURM_PROCID
    via_slurmstepd "$SLURM_JOB_ID.$SLURM_STEP_ID" "$@"
    ;;
  sbatch)
    export SLURM_JOB_ID=$$ SLURM_NTASKS=$1
    unset SLURM_PROCID
    via_slurmstepd "$SLURM_JOB_ID.batch" 1 "${@:2}"
    ;;
  slurmstepd)
    rename_process slurmstepd
    for ((task = 0; task < $1; ++task)); do env SLURM_PROCID=$task "${@:2}" & done
    wait
    ;;
  torchrun)
    rename_process python3 # As under `python3 -m torch.distributed.run`, which leaves no name to go by.
    for ((rank = 0; rank < $1; ++rank)); do
      RANK=$rank WORLD_SIZE=$1 LOCAL_RANK=$rank LOCAL_WORLD_SIZE=$1 MASTER_ADDR=localhost \
        MASTER_PORT=29500 TORCHELASTIC_RUN_ID=$$ TORCHELASTIC_RESTART_COUNT=0 "${@:2}" &
    done
    wait
    ;;
  # fork COMMAND: stays as the command's parent.
  fork) "$@" ;;
  # set NAME=EXPRESSION... COMMAND: exports the values of arithmetic on other variables.
  set)
    while [[ $1 == *=* ]]; do
      export "${1%%=*}=$((${1#*=}))"
      shift
    done
    exec "$@"
    ;;
  # late VARIABLE VALUE COMMAND: holds one rank back, so that another job's could take its place.
  late)
    [[ ${!1} != "$2" ]] || sleep 0.3
    exec "${@:3}"
    ;;
  close-pmi)
    exec {PMI_FD}>&-
    "$@"
    ;;
  # own-pids COMMAND: hides the ancestors, as a container does.
  own-pids) exec unshare --pid --fork --mount-proc "$@" ;;
  # as-user NUMBER VARIABLE COMMAND: gives rank 1 a user namespace in which its user has that number.
  as-user)
    [[ ${!2} != 1 ]] || exec unshare --map-user="$1" "${@:3}"
    exec "${@:3}"
    ;;
  # close-streams DESCRIPTORS COMMAND
  close-streams)
    for stream in $1; do exec {stream}>&-; done
    exec "${@:2}"
    ;;
  *)
    echo "launch.sh: $role is no launcher or wrapper" >&2
    exit 2
    ;;
esac
