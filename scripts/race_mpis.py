"""Finds the MPIs that are installed, and says how to build for each one and how to launch it."""

import os
import re
import shlex
import shutil
import subprocess
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path


class RaceError(Exception):
    """An error in the setup or in a run, which ends the comparison."""


class Vendor(Enum):
    OPEN_MPI = auto()
    MPICH = auto()
    INTEL = auto()


@dataclass(frozen=True)
class Mpi:
    installation: str
    vendor: Vendor
    launcher: Path
    includes: list[str]
    libraries: list[str]
    ucc: bool = False  # Open MPI hands its collectives to UCC.

    @property
    def name(self) -> str:
        return self.installation + ("+ucc" if self.ucc else "")

    @property
    def can_yield(self) -> bool:
        """The others spin while they wait, so on shared cores their times would mean nothing."""
        return self.vendor is Vendor.OPEN_MPI and not self.ucc

    def command(self, ranks: int, share_cores: bool) -> list[str]:
        """Starts the ranks on this host, with only shared memory between them."""
        variables = ["UCX_TLS=self,sm"]
        if self.vendor is Vendor.OPEN_MPI:
            # Only release 4 reads this. The launcher of release 5 cannot be held to loopback.
            variables += ["OMPI_MCA_oob_tcp_if_include=lo"]
            flags = "--allow-run-as-root --mca pml ob1 --mca btl self,vader --mca osc sm"
            if share_cores:
                flags += " --oversubscribe --bind-to none --mca mpi_yield_when_idle 1"
            else:
                flags += " --bind-to core"
            if self.ucc:
                flags += " --mca coll_ucc_enable 1 --mca coll_ucc_priority 100"
        elif self.vendor is Vendor.MPICH:
            flags = "-launcher fork -hosts 127.0.0.1 -iface lo -bind-to core"
        else:
            flags = "-bootstrap fork -hosts 127.0.0.1 -iface lo"
            variables += [f"I_MPI_ROOT={self.launcher.parents[1]}", "I_MPI_FABRICS=shm"]
            variables += ["I_MPI_PIN_DOMAIN=core"]
        return ["env", *variables, str(self.launcher), *flags.split(), "-n", str(ranks)]


def core_count() -> int:
    """The cores that this process may use. A core's hardware threads count once."""
    siblings = "/sys/devices/system/cpu/cpu{}/topology/thread_siblings_list"
    files = [Path(siblings.format(cpu)) for cpu in os.sched_getaffinity(0)]
    return len({file.read_text() if file.exists() else file for file in files})


def debian_mpis() -> list[Mpi]:
    mpis = []
    for name, vendor in [("openmpi", Vendor.OPEN_MPI), ("mpich", Vendor.MPICH)]:
        compiler, launcher = shutil.which(f"mpicxx.{name}"), shutil.which(f"mpirun.{name}")
        if compiler and launcher:
            shown = subprocess.run([compiler, "-show"], stdout=subprocess.PIPE, text=True)
            flags = shlex.split(shown.stdout)
            includes = [flag[2:] for flag in flags if flag.startswith("-I")]
            libraries = [flag for flag in flags if flag.startswith(("-L", "-l"))]
            # The compiler wrapper is installed even if the headers are not.
            if any(Path(folder, "mpi.h").exists() for folder in includes):
                mpis.append(Mpi(name, vendor, Path(launcher), includes, libraries))
    return mpis


def vendor_in(prefix: Path) -> Vendor:
    # Intel MPI has MPICH's launcher too, so it comes first.
    for program, vendor in [
        ("ompi_info", Vendor.OPEN_MPI),
        ("impi_info", Vendor.INTEL),
        ("mpiexec.hydra", Vendor.MPICH),
    ]:
        if (prefix / "bin" / program).exists() and (prefix / "lib/libmpi.so").exists():
            return vendor
    raise RaceError(f"{prefix} holds none of Open MPI, MPICH and Intel MPI")


def find_mpis(prefixes: list[Path]) -> list[Mpi]:
    """Debian's MPIs, and then the one in each prefix, which is named after its folder."""
    mpis = debian_mpis()
    vendors = {prefix.resolve(): vendor_in(prefix) for prefix in prefixes}
    for prefix in sorted(vendors, key=lambda prefix: vendors[prefix] is Vendor.INTEL):
        name, vendor = re.sub(r"[^\w.-]", "_", prefix.name, flags=re.ASCII), vendors[prefix]
        if any(mpi.installation == name for mpi in mpis):
            raise RaceError(f"there is already an MPI named {name}, so {prefix} needs another name")
        includes = [str(prefix / "include")]
        if not (prefix / "include/mpi.h").exists():
            # conda-forge's Intel MPI has no headers, but it has MPICH's binary interface.
            mpich = next((mpi for mpi in mpis if mpi.vendor is Vendor.MPICH), None)
            if vendor is not Vendor.INTEL or mpich is None:
                raise RaceError(f"{prefix} has no include/mpi.h")
            includes = mpich.includes
        launcher, libraries = prefix / "bin/mpiexec", [str(prefix / "lib/libmpi.so")]
        mpis.append(Mpi(name, vendor, launcher, includes, libraries))
        if vendor is Vendor.OPEN_MPI and (prefix / "lib/libucc.so").exists():
            mpis.append(Mpi(name, vendor, launcher, includes, libraries, ucc=True))
    return mpis
