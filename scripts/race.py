"""Times hcomm against each MPI that is installed, with fixed and with varying sizes.

It prints hcomm's speed-up over the fastest MPI as Markdown, and draws it as a map.
"""

import argparse
import csv
import itertools
import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

from plot import PlotError, require_matplotlib
from race_map import draw_map
from race_mpis import Mpi, RaceError, core_count, find_mpis
from race_tables import Sample, markdown, tables_of

SCRIPTS = Path(__file__).resolve().parent
BUILD = SCRIPTS.parent / "build"
OPERATIONS = [
    *("allreduce", "allgather", "reducescatter", "alltoall", "broadcast", "reduce", "gather"),
    *("scatter", "alltoallv", "ring", "pingpong"),
]
OTHER_OPERATIONS = ["allgatherv", "reducescatterv", "batchalltoallv"]


def say(message: str) -> None:
    print(f"race.sh: {message}", file=sys.stderr)


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"{text!r} is not a positive number")
    return int(text)


def size_list(text: str) -> list[int]:
    sizes = set()
    for word in text.split(","):
        match = re.fullmatch(r"0*([1-9][0-9]*)([KMG]?)", word.upper())
        if not match:
            raise argparse.ArgumentTypeError(f"{word!r} is not a size such as 32, 4K or 64M")
        sizes.add(int(match[1]) * 1024 ** ["", "K", "M", "G"].index(match[2]))
    return sorted(sizes)


def chosen_from(names: list[str], text: str) -> list[str]:
    for word in text.split(","):
        if word not in names:
            raise RaceError(f"{word!r} is not one of {', '.join(names)}")
    return list(dict.fromkeys(text.split(",")))


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "scripts/race.sh",
        description=__doc__,
        epilog="--install-peers first fetches Open MPI 5, MPICH 5 and Intel MPI from conda-forge.",
        formatter_class=argparse.ArgumentDefaultsHelpFormatter,
    )
    add = parser.add_argument
    add("--ranks", type=positive, default=2, metavar="N", help="the number of ranks")
    add("--collective", default=",".join(OPERATIONS), metavar="LIST", help="the operations")
    add("--sizes", type=size_list, default="32,1K,16K,256K,4M,64M", metavar="LIST", help="in bytes")
    add("--modes", default="fixed,varying", metavar="LIST", help="whether the sizes vary")
    add("--buffers", default="ordinary", metavar="LIST", help="ordinary, window or both")
    add("--mpi", default="all", metavar="LIST", help="the MPIs, by name")
    add("--prefix", type=Path, action="append", default=[], metavar="DIR", help="another MPI")
    add("--repeats", type=positive, default=1, metavar="N", help="runs, for a median")
    add("--rounds", type=positive, default=5, metavar="N", help="timed rounds in each run")
    add("-o", "--output", type=Path, default=BUILD / "race", metavar="DIR", help="for the files")
    return parser.parse_args()


def choose_mpis(found: list[Mpi], names: str, share_cores: bool) -> list[Mpi]:
    if not found:
        raise RaceError("found no MPI; install libopenmpi-dev, or use --install-peers or --prefix")
    if names != "all":
        chosen = chosen_from([mpi.name for mpi in found], names)
        found = [mpi for mpi in found if mpi.name in chosen]
    if share_cores and (spinning := [mpi.name for mpi in found if not mpi.can_yield]):
        say(f"the ranks outnumber the cores, so leaving out {', '.join(spinning)}")
        found = [mpi for mpi in found if mpi.can_yield]
        if not found:
            raise RaceError("no MPI is left that can yield its core")
    return found


def program_for(mpi: Mpi) -> Path:
    return BUILD / f"hcomm-race-{mpi.installation}"


def build(found: list[Mpi], chosen: list[Mpi]) -> None:
    """Configures for all the MPIs that were found, so that another choice recompiles nothing."""
    installations = {mpi.installation: mpi for mpi in found}
    options = ["-DHCOMM_BUILD_BENCH=ON", f"-DHCOMM_RACE_MPIS={';'.join(installations)}"]
    for name, mpi in installations.items():
        options.append(f"-DHCOMM_RACE_INCLUDES_{name}={';'.join(mpi.includes)}")
        options.append(f"-DHCOMM_RACE_LIBRARIES_{name}={';'.join(mpi.libraries)}")
    for step in ["configure", *options], ["build", *{program_for(mpi).name for mpi in chosen}]:
        shell = ["bash", "-c", 'source "$0" && "$@"', str(SCRIPTS / "common.sh"), *step]
        if subprocess.run(shell).returncode != 0:
            raise RaceError(f"could not {step[0]} the benchmark")


def measure(mpi: str, command: list[str], sizes: list[int]) -> tuple[str, list[Sample]]:
    """Runs hcomm-bench under an MPI. Returns the name that the MPI reports, and the times."""
    command = [*command, "--engine", "AUTO", "--rotate-root", "--format", "json"]
    command += ["--sizes", ",".join(map(str, sizes))]
    run = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    # UCX prints its warnings to standard output.
    report = re.search(r"^\{$.*^\}$", run.stdout, re.MULTILINE | re.DOTALL)
    if run.returncode != 0 or not report:
        raise RaceError(f"{mpi} failed: {shlex.join(command)}\n{run.stderr}")
    document = json.loads(report[0])

    times: dict[str, dict[int, dict[str, float]]] = {}
    for result in document["results"]:
        by_backend = times.setdefault(result["collective"], {}).setdefault(result["size"], {})
        by_backend[result["requested"]] = result["time_us"]
    samples = []
    for (operation, by_size), size in itertools.product(times.items(), sizes):
        # hcomm-bench rounds a size down to whole elements for each rank, but to at least one.
        time = by_size[max((each for each in by_size if each <= size), default=min(by_size))]
        if "MPI" not in time:
            raise RaceError(f"{mpi} did not take part in {operation}: {shlex.join(command)}")
        case = (document["vary"], document["window"], operation, size)
        samples.append(Sample(mpi, *case, time["AUTO"], time["MPI"]))
    return " ".join(document["mpi"].split()), samples


def race(arguments: argparse.Namespace) -> None:
    operations = chosen_from(OPERATIONS + OTHER_OPERATIONS, arguments.collective)
    modes = chosen_from(["fixed", "varying"], arguments.modes)
    buffers = chosen_from(["ordinary", "window"], arguments.buffers)
    share_cores = arguments.ranks > core_count()
    peers = sorted(launcher.parents[1] for launcher in BUILD.glob("peers/*/bin/mpiexec"))
    found = find_mpis(peers + arguments.prefix)
    mpis = choose_mpis(found, arguments.mpi, share_cores)
    require_matplotlib()
    arguments.output.mkdir(parents=True, exist_ok=True)
    build(found, mpis)

    # An MPI's repeats are far apart, so that a passing disturbance affects only one of them.
    runs = list(itertools.product(range(arguments.repeats), buffers, modes, mpis))
    libraries, samples = {}, []
    with (arguments.output / "times.csv").open("w", newline="") as file:
        times = csv.writer(file)
        times.writerow(Sample._fields)
        for number, (_, buffer, mode, mpi) in enumerate(runs, 1):
            say(f"run {number} of {len(runs)}: {mpi.name}, {mode} sizes, {buffer} buffers")
            command = [*mpi.command(arguments.ranks, share_cores), str(program_for(mpi))]
            command += ["--collective", ",".join(operations)]
            command += ["-w", "1", "--rounds", str(arguments.rounds)]
            command += ["--vary"] if mode == "varying" else []
            command += ["--window"] if buffer == "window" else []
            libraries[mpi.name], latest = measure(mpi.name, command, arguments.sizes)
            times.writerows(latest)
            samples += latest

    title = f"hcomm's speed-up over the fastest MPI, on {arguments.ranks} rank"
    title += "" if arguments.ranks == 1 else "s"
    title += " that share cores" if share_cores else ""
    names = "\n".join(f"- `{name}`: {library}" for name, library in libraries.items())
    tables = tables_of(samples)
    text = "\n\n".join([f"{title}:", names, *map(markdown, tables)])
    print(text)
    (arguments.output / "tables.md").write_text(text + "\n")
    for name in "map.svg", "map.png":
        draw_map(tables, title, arguments.output / name)
    say(f"wrote tables.md, map.svg, map.png and times.csv into {arguments.output}")


def main() -> int:
    try:
        race(parse_arguments())
    except (RaceError, PlotError, OSError) as error:
        say(str(error))
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
