"""hcomm-run's flags, the variables that it sets, and its exit status."""

import json
import os
import signal
import sys
import unittest
from pathlib import Path

from harness import BAD_COMMAND_LINE, Case, run, tool


def launch(flags, *command, **options):
    return run(tool("hcomm-run"), *flags.split(), *command, **options)


class Run(Case):
    def lines(self, flags, script, **options):
        return sorted(self.output(launch(flags, "sh", "-c", script, **options)).splitlines())

    def test_each_rank_is_told_its_place(self):
        for flags in ["-n 3", "-n3", "--nranks 3", "--nranks=3", "-n 3 --"]:
            said = self.lines(flags, "echo $HCOMM_RANK/$HCOMM_NRANKS")
            self.assertEqual(said, ["0/3", "1/3", "2/3"])

    def test_each_job_has_an_id_of_its_own(self):
        first, second = (set(self.lines("-n 2", "echo $HCOMM_JOB_ID")) for _ in range(2))
        self.assertEqual((len(first), len(second), len(first | second)), (1, 1, 2))

    def test_arguments_reach_the_program_untouched(self):
        words = ["-n", "--no-bind", "[a,b]", "", "two words", "--", "--help"]
        said = self.output(launch("-n 1", "printf", r"%s\n", *words))
        self.assertEqual(said.splitlines(), words)

    def test_only_rank_0_gets_standard_input(self):
        said = self.lines("-n 2", 'echo "$HCOMM_RANK:$(cat)"', stdin="hello")
        self.assertEqual(said, ["0:hello", "1:"])

    def test_tag_output(self):
        self.assertEqual(self.lines("-n 2 --tag-output", "echo hi"), ["[0] hi", "[1] hi"])

    def test_ranks_get_shares_of_the_cores_unless_no_bind(self):
        def cores(flags):
            script = "import os; os.write(1, b'%r\\n' % list(os.sched_getaffinity(0)))"
            said = self.output(launch(flags, sys.executable, "-c", script))
            return [set(json.loads(line)) for line in said.splitlines()]

        allowed = os.sched_getaffinity(0)
        self.assertEqual(cores("-n 2 --no-bind"), [allowed, allowed])
        first, second = cores("-n 2")
        self.assertEqual(first | second, allowed)
        siblings = Path(f"/sys/devices/system/cpu/cpu{min(allowed)}/topology/thread_siblings")
        if len(allowed) > int(siblings.read_text().replace(",", ""), 16).bit_count():
            self.assertEqual(first & second, set())

    def test_exit_status(self):
        for command, status in [
            (["sh", "-c", "exit $((HCOMM_RANK * 7))"], 7),
            (["sh", "-c", "kill -TERM $$"], 128 + signal.SIGTERM),
            ([self.scratch], 126),
            ([self.scratch / "absent"], 127),
        ]:
            self.assert_refused(launch("-n 2", *command), status)

    def test_a_wrong_command_line(self):
        for flags in ["true", "-n 2", "-n 0 true", "-n 385 true", "-n two true", "-n 2 --x true"]:
            self.assert_refused(launch(flags), BAD_COMMAND_LINE)

    def test_help(self):
        for flag in ["-h", "--help"]:
            self.assertIn("--tag-output", self.output(launch(flag)))


if __name__ == "__main__":
    unittest.main()
