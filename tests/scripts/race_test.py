"""scripts/race.py: which MPIs it finds, how it runs them, and what it makes of their times."""

import importlib.util
import math
import os
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path
from unittest import mock
from xml.etree import ElementTree

SCRIPTS = Path(__file__).resolve().parents[2] / "scripts"
sys.path.insert(0, str(SCRIPTS))

import race  # noqa: E402
from race_map import draw_map  # noqa: E402
from race_mpis import Mpi, RaceError, Vendor, core_count, find_mpis  # noqa: E402
from race_tables import Sample, markdown, speedup_of, tables_of  # noqa: E402

BUILD = Path(os.environ["HCOMM_BUILD_DIR"])
VENDOR = {"openmpi": Vendor.OPEN_MPI, "mpich": Vendor.MPICH}.get(os.environ["MPI_VENDOR"])


def sample(mpi, hcomm_us, mpi_us, size=32, vary=False, window=False):
    return Sample(mpi, vary, window, "allreduce", size, hcomm_us, mpi_us)


class Case(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name).resolve()

    def refusal(self, function, *arguments):
        try:
            function(*arguments)
        except RaceError as error:
            return str(error)
        return self.fail("it was accepted")


class Finding(Case):
    def setUp(self):
        super().setUp()
        patch = mock.patch("race_mpis.debian_mpis", list)
        patch.start()
        self.addCleanup(patch.stop)
        self.intel = self.prefix("i", "bin/impi_info", "bin/mpiexec.hydra")
        self.mpich = self.prefix("m", "bin/mpiexec.hydra", "include/mpi.h")
        self.open_mpi = self.prefix("o", "bin/ompi_info", "include/mpi.h", "lib/libucc.so")
        self.found = find_mpis([self.intel, self.mpich, self.open_mpi])

    def prefix(self, name, *files):
        for file in "lib/libmpi.so", *files:
            (self.folder / name / file).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / name / file).touch()
        return self.folder / name

    def test_tells_the_vendors_apart_and_lends_intel_mpi_the_headers_of_mpich(self):
        assert [mpi.name for mpi in self.found] == ["m", "o", "o+ucc", "i"]
        assert self.found[-1].includes == [str(self.mpich / "include")]
        assert self.found[-1].libraries == [str(self.intel / "lib/libmpi.so")]

    def test_refuses_a_prefix_that_it_cannot_use(self):
        assert "holds none of" in self.refusal(find_mpis, [self.folder])
        assert "no include/mpi.h" in self.refusal(find_mpis, [self.intel])
        namesake = self.prefix("other/m", "bin/ompi_info", "include/mpi.h")
        assert "already an MPI named m" in self.refusal(find_mpis, [self.mpich, namesake])

    def test_on_shared_cores_keeps_only_what_yields(self):
        [mpi] = race.choose_mpis(self.found, "all", share_cores=True)
        assert mpi.name == "o"
        assert "mpi_yield_when_idle" in mpi.command(8, share_cores=True)
        assert "--bind-to core" in " ".join(mpi.command(2, share_cores=False))
        assert "no MPI is left" in self.refusal(race.choose_mpis, self.found, "m,i", True)

    def test_chooses_by_name(self):
        assert race.choose_mpis(self.found, "i,o+ucc", False) == self.found[2:]
        assert "'x' is not one of m, o," in self.refusal(race.choose_mpis, self.found, "x", False)
        assert "found no MPI" in self.refusal(race.choose_mpis, [], "all", False)


class Reporting(Case):
    SAMPLES = (
        *(sample("a", 2, 1), sample("a", 1, 8, size=1024)),
        *(sample("a", 1, 2, window=True), sample("a", 1, 2, size=1024, window=True)),
    )

    def test_a_cell_is_the_smallest_of_the_medians_of_ratios_within_a_run(self):
        # "a" has the shortest time, but hcomm was quick in that run too.
        samples = [sample("a", 1, 5), sample("b", 10, 10), sample("b", 10, 30), sample("b", 1, 90)]
        assert speedup_of(samples) == 3

    def test_a_cell_has_no_figure_if_some_mpi_has_no_time(self):
        assert math.isnan(speedup_of([sample("a", 1, 5), sample("b", 1, 0)]))
        [table] = tables_of([sample("a", 0, 5), sample("a", 1, 5, size=64)])
        assert "| AllReduce | N/A | 5.00 | N/A |" in markdown(table)

    def test_the_table_has_geometric_means_and_marks_a_loss(self):
        [table] = tables_of(list(self.SAMPLES))
        assert markdown(table).splitlines() == [
            "| Fixed sizes | 32 B | 1 KiB | Geometric mean |",
            "|---|--:|--:|--:|",
            "| AllReduce | **0.50** | 8.00 | 2.00 |",
            "| AllReduce, in windows | 2.00 | 2.00 | 2.00 |",
            "| Geometric mean | 1.00 | 4.00 | 2.00 |",
        ]

    @unittest.skipUnless(importlib.util.find_spec("matplotlib"), "needs matplotlib")
    def test_the_map_shows_the_figures_of_both_modes(self):
        varying = [each._replace(vary=True, mpi_us=3 * (each.size > 32)) for each in self.SAMPLES]
        draw_map(tables_of([*self.SAMPLES, *varying]), "The title", self.folder / "map.svg")
        texts = {node.text for node in ElementTree.parse(self.folder / "map.svg").iter()}
        labels = {"The title", "Fixed sizes", "Varying sizes", "AllReduce, in windows", "1 KiB"}
        assert labels | {"0.50", "8.00", "3.00", "N/A"} <= texts, texts


class Running(Case):
    def test_names_what_is_wrong_with_the_command_line(self):
        for options, cause in [
            ("--ranks 0", "'0' is not a positive number"),
            ("--sizes 32,1Q", "'1Q' is not a size"),
            ("--collective scan", "'scan' is not one of allreduce,"),
            ("--buffers gpu", "'gpu' is not one of ordinary, window"),
        ]:
            command = [sys.executable, "-B", SCRIPTS / "race.py", *options.split()]
            run = subprocess.run(command, capture_output=True, text=True, timeout=60)
            assert run.returncode != 0, options
            assert cause in run.stderr, run.stderr

    def test_a_run_that_fails_or_has_no_mpi_is_an_error(self):
        command = [str(BUILD / "hcomm-run"), "-n", "1", str(BUILD / "hcomm-bench"), "-n", "1"]
        assert "a did not take part" in self.refusal(race.measure, "a", command, [32])
        assert "--bogus" in self.refusal(race.measure, "a", [*command, "--bogus"], [32])

    @unittest.skipUnless(VENDOR, "needs Open MPI or MPICH")
    def test_gets_a_sample_for_each_operation_at_each_size_that_was_asked_for(self):
        mpi = Mpi("a", VENDOR, Path(os.environ["MPIEXEC"]), [], [])
        command = [*mpi.command(2, core_count() < 2), str(BUILD / "hcomm-bench"), "--vary"]
        command += ["-n", "2", "--rounds", "1", "--collective", ",".join(race.OPERATIONS)]
        sizes = [1, 2, 1001]  # None is a whole number of elements.
        library, samples = race.measure("a", command, sizes)
        assert "MPI" in library
        assert [each[:5] for each in samples] == [
            ("a", True, False, operation, size) for operation in race.OPERATIONS for size in sizes
        ]


if __name__ == "__main__":
    unittest.main()
