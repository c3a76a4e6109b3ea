"""Runs the tools and the probe as a user would, whatever launcher or settings started the tests."""

import os
import secrets
import subprocess
import tempfile
import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

INVALID_ARGUMENT, INVALID_USAGE, TIMEOUT = 4, 5, 8
BAD_COMMAND_LINE = 2

ENGINES = ["HOST", "AICPU_CacheDisable", "AICPU_TS", "CCU_SCHED", "CCU_MS"]
INHERITED = ["PATH", "LD_LIBRARY_PATH", "ASAN_OPTIONS", "UBSAN_OPTIONS"]


def tool(name):
    return Path(os.environ["TOOLS"], name)


def run(*command, stdin="", **variables):
    environment = {name: os.environ[name] for name in INHERITED if name in os.environ}
    return subprocess.run(
        [str(word) for word in command],
        env=environment | {"HCOMM_TIMEOUT": "60"} | {k: str(v) for k, v in variables.items()},
        input=stdin,
        capture_output=True,
        text=True,
        errors="replace",
        timeout=120,
    )


def inspect(words, *more, **variables):
    return run(tool("hcomm-inspect"), *words.split(), *more, **variables)


def probe(words, ranks=2, **variables):
    """Starts ranks of probe.cpp by hand. A list gives each rank its own value of a variable."""
    job = {"HCOMM_NRANKS": ranks, "HCOMM_JOB_ID": secrets.token_hex(8)} | variables

    def one(rank):
        own = {k: v[rank] if isinstance(v, list) else v for k, v in job.items()}
        return run(os.environ["PROBE"], *words.split(), HCOMM_RANK=rank, **own)

    with ThreadPoolExecutor(ranks) as pool:
        return list(pool.map(one, range(ranks)))


class Case(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.scratch = Path(folder.name)

    def output(self, outcome):
        self.assertEqual(outcome.returncode, 0, f"{outcome.args}: {outcome.stderr}")
        return outcome.stdout

    def assert_refused(self, outcome, status, *named):
        """The wording of a message is free to change, but it must name what is wrong."""
        self.assertEqual(outcome.returncode, status, f"{outcome.args}: {outcome.stderr}")
        for name in named:
            self.assertIn(name, outcome.stderr)
