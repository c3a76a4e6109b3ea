"""scripts/plot.py, on what hcomm-bench really prints."""

import copy
import importlib.util
import json
import os
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path
from xml.etree import ElementTree

PLOT = Path(__file__).resolve().parents[2] / "scripts" / "plot.py"
BUILD = Path(os.environ["HCOMM_BUILD_DIR"])

draws = unittest.skipUnless(importlib.util.find_spec("matplotlib"), "needs matplotlib")


def texts_in(svg):
    return {node.text for node in ElementTree.fromstring(svg).iterfind(".//{*}text")}


class PlotTest(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        command = [BUILD / "hcomm-run", "-n", "2", BUILD / "hcomm-bench", "--format", "json"]
        command += ["-e", "32K", "-f", "32", "-n", "20", "--rounds", "1"]
        cls.measured = json.loads(subprocess.check_output(command, timeout=60))
        for result in cls.measured["results"]:
            result["time_us"] += 1  # So short a run may measure 0.

    def setUp(self):
        self.document = copy.deepcopy(self.measured)
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.output = Path(folder.name) / "plot.svg"

    def plot(self, text=None):
        return subprocess.run(
            [sys.executable, PLOT, "-", "-o", self.output],
            input=json.dumps(self.document) if text is None else text,
            capture_output=True,
            text=True,
            timeout=60,
        )

    def picture(self):
        run = self.plot()
        assert run.returncode == 0, run.stderr
        return self.output.read_bytes()

    def expect_refusal(self, cause, text=None):
        self.output.write_text("the old picture")
        run = self.plot(text)
        assert run.returncode == 1, run
        assert run.stderr.startswith("plot.py: "), run.stderr
        assert cause in run.stderr, run.stderr
        assert self.output.read_text() == "the old picture"

    @draws
    def test_names_the_call_the_sizes_and_every_engine_and_draws_alike_each_time(self):
        svg = self.picture()
        engines = {result["requested"] for result in self.document["results"]}
        labels = {"hcomm: AllReduce of float32 on 2 ranks", "32 B", "1 KiB", "32 KiB"}
        assert labels | engines <= texts_in(svg), texts_in(svg)
        assert self.picture() == svg

    @draws
    def test_text_stays_text_and_an_engine_gets_no_credit_for_a_fallback(self):
        self.document["mpi"] = "_$\\a$ <b>&\x01"
        for result in self.document["results"]:
            result["fallback"] = result["requested"] == "CCU_MS"
            result["requested"] = result["requested"].replace("HOST", "MPI")
        texts = texts_in(self.picture())
        assert "_$\\a$ <b>&\\x01" in texts, texts
        assert "CCU_MS" not in texts

    def test_refuses_other_input(self):
        self.expect_refusal("input is empty", "")
        self.expect_refusal("not JSON", "size  time")
        self.expect_refusal('"results" is missing', "[]")
        self.expect_refusal('"results" is empty', '{"results": []}')

    def test_refuses_a_result_that_would_mislead(self):
        for change, cause in [
            ({"wrong": 3}, "HOST at 32 B gave wrong elements"),
            ({"collective": "reduce"}, "have allreduce, reduce"),
            ({"submission": "graph"}, "--calls"),
            ({"requested_algorithm": "RING"}, "--algorithm"),
            ({"size": 1024}, "HOST at 1 KiB appears twice"),
            ({"size": 0}, "a size of 0"),
            ({"time_us": "1"}, '"time_us" cannot be "1"'),
            ({"time_us": float("nan")}, "a time of nan"),
            ({"requested": "GPU"}, "'GPU' is not one of"),
        ]:
            with self.subTest(change):
                self.document["results"][0] = self.measured["results"][0] | change
                self.expect_refusal(cause)


if __name__ == "__main__":
    unittest.main()
