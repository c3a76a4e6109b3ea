"""hcomm-inspect's commands, their flags and its exit status. Its listings are free to change."""

import re
import unittest

from harness import BAD_COMMAND_LINE, Case, inspect


class Inspect(Case):
    def assert_shows(self, words, *patterns):
        said = self.output(inspect(words))
        for pattern in patterns:
            self.assertRegex(said, pattern, words)

    def test_show(self):
        self.assert_shows("show", r"Rank 0 of 2\b.*AllReduce.*262144.*float32.*sum")
        for words in [
            "show -c Reduce -n 3 -s 4K -d int16 -o max -e CCU_MS -a TWO_SHOT --root 2 --rank 1",
            "show --collective Reduce --ranks 3 --size 4K --type int16 --op max --engine CCU_MS"
            " --algorithm TWO_SHOT --root 2 --rank 1",
        ]:
            self.assert_shows(
                words, r"Rank 1 of 3\b.*Reduce.*2048.*int16.*max.*2.*TWO_SHOT.*CCU_MS"
            )

    def test_show_in_windows(self):
        self.assert_shows("show -a DIRECT --window", "DIRECT")
        self.assertNotIn("DIRECT", self.output(inspect("show -a DIRECT")))

    def test_show_lists_so_many_tasks(self):
        one, two = (self.output(inspect(f"show -e HOST --tasks {n}")).count("\n") for n in (1, 2))
        self.assertEqual(two, one + 1)

    def test_config(self):
        for words in ["-n 3 -e HOST -a TWO_SHOT", "--ranks 3 --engine HOST --algorithm TWO_SHOT"]:
            self.assert_shows(
                f"config {words}",
                "3 ranks",
                "HCOMM_OP_EXPANSION_MODE +HOST",
                "HCOMM_ALGO +TWO_SHOT",
            )

    def test_verify(self):
        for words in [
            "-c AllGather,Reduce -a ONE_SHOT -n 2,3",
            "--collective AllGather,Reduce --algorithm ONE_SHOT --ranks 2,3",
        ]:
            self.assert_shows(
                f"verify {words} --count 5 --staging 16K",
                "AllGather", r"\bReduce\b", "2, 3", "16384", "Faults: 0",
            )  # fmt: skip
        self.assert_shows("verify -c AllReduce --hosts 2+1,abab --count 5", r"2\+1", "abab")

    def test_verify_quick(self):
        def calls(flag):
            said = self.output(inspect(f"verify -c Broadcast -n 2 --staging 4K {flag}"))
            return int(re.search(r"Calls: (\d+)", said)[1])

        self.assertLess(calls("--quick"), calls(""))

    def test_model_reads_its_costs_in_the_same_units(self):
        self.assert_shows(
            "model --collective AlltoAll --ranks 2 --algorithm DIRECT --count 1000000 --type int16"
            " --staging 1M --bandwidth 4 --latency 7 --memory 300 --doorbell 9 --expansion 0.25",
            "1048576", "4 GB/s", "7 us", "300 GB/s", "9 us", r"0\.25 us",
            r"2000000 bytes, busy for 500\.00 us",
        )  # fmt: skip

    def test_each_of_the_other_flags_changes_the_model(self):
        for call, flags in {
            "Broadcast": ["--root 1", "--links 2"],
            "AllReduce": ["-a ONE_SHOT"],
            "AlltoAllDetour": ["--members 3,0", "--members 0-2"],
            "ReduceScatterDetour": ["--count 8"],
            "A2e": ["--tokens 3", "--hidden 8", "--topk 0", "--expert-ranks 1"],
            "E2a": ["--type float32"],
            "Dispatch --tokens 4": ["--experts 8", "--quant int8", "--quant float8e4m3"],
            "Combine --tokens 4": ["--topk 2"],
        }.items():
            words = f"model -n 4 -c {call}"
            usual = self.output(inspect(words))
            for flag in flags:
                self.assertNotEqual(self.output(inspect(f"{words} {flag}")), usual, flag)

    def test_a_wrong_command_line(self):
        for words in [
            "", "prove", "show --rank 2", "show -c Shuffle", "config -e GPU", "verify -n 0",
            "model -n 2", "model -c AllReduce", "model -c AllReduce -n 2 --tokens 4",
        ]:  # fmt: skip
            self.assert_refused(inspect(words), BAD_COMMAND_LINE)


if __name__ == "__main__":
    unittest.main()
