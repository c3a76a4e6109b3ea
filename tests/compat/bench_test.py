"""hcomm-bench's flags, its JSON and its exit status."""

import json
import unittest

from harness import BAD_COMMAND_LINE, ENGINES, Case, run, tool

COLLECTIVES = """allreduce allgather reducescatter alltoall broadcast reduce gather scatter
    allgatherv reducescatterv alltoallv batchalltoallv barrier pingpong ring putsignal""".split()
TYPES = """int8 uint8 int16 uint16 int32 uint32 int64 uint64 float8e4m3 float8e5m2 float16 bfloat16
    float32 float64""".split()
OPERATORS = "sum prod max min avg premulsum bitand bitor bitxor".split()

# Each is given, to keep the run short, unless the test gives it under either name.
BRIEF = [("-e", "--maxbytes", "32"), ("-n", "--iters", "1"), ("--rounds", "--rounds", "1")]
BRIEF += [("--engine", "--engine", "HOST"), ("--format", "--format", "json")]


def bench(flags, **variables):
    words = flags.split()
    for short, long, value in BRIEF:
        if short not in words and long not in words:
            words += [short, value]
    return run(tool("hcomm-run"), "-n", 2, tool("hcomm-bench"), *words, **variables)


class Bench(Case):
    def report(self, flags="", **variables):
        return json.loads(self.output(bench(flags, **variables)))

    def column(self, key, flags, **variables):
        return [record[key] for record in self.report(flags, **variables)["results"]]

    def test_the_defaults_and_the_keys_of_the_report(self):
        report = self.report()
        expected = {"nranks": 2, "window": False, "in_place": False, "offset": 0, "stream": False}
        expected |= {"mpi": None, "speedups": []}
        self.assertEqual(report, report | expected)
        [record] = report["results"]
        expected = {"collective": "allreduce", "type": "float32", "op": "sum", "size": 32}
        expected |= {"count": 8, "engine": "HOST", "requested": "HOST", "fallback": False}
        expected |= {"requested_algorithm": None, "submission": None, "iterations": 1, "wrong": 0}
        self.assertEqual(record, record | expected)
        self.assertLessEqual({"algorithm", "time_us", "algbw_gbps", "busbw_gbps"}, record.keys())
        self.assertGreater(record["counters"]["doorbells"], 0)

    def test_sizes(self):
        self.assertEqual(self.column("size", "-e 2K"), [32, 256, 2048])
        self.assertEqual(self.column("size", "-b 1K -e 20k -f 4"), [1024, 4096, 16384])
        long = "--minbytes 512K --maxbytes 1M --stepfactor 2"
        self.assertEqual(self.column("size", long), [2**19, 2**20])

    def test_iterations_and_checks(self):
        self.assertEqual(self.column("iterations", "-n 3 -w 0 --rounds 2"), [3])
        self.assertEqual(self.column("iterations", "--iters 4 --warmup_iters 1"), [4])
        self.assertEqual(self.column("wrong", "-c 0"), [None])
        self.assertEqual(self.column("wrong", "--check 2 --no-mpi"), [0])

    def test_lists_take_each_name_or_all(self):
        for flags, key, names in [
            ("--collective", "collective", COLLECTIVES),
            ("--datatype", "type", TYPES),
            ("-d int32 --op", "op", OPERATORS),
            ("--engine", "requested", [*ENGINES, "AUTO"]),
        ]:
            with self.subTest(flags):
                self.assertCountEqual(self.column(key, f"{flags} {','.join(names)}"), names)
                self.assertLessEqual(set(names), set(self.column(key, f"{flags} all")))

    def test_the_names_of_nccl_tests(self):
        types = self.column("type", "-d half,float,double -o MAX")
        self.assertEqual(types, ["float16", "float32", "float64"])

    def test_flags_beat_variables(self):
        self.assertEqual(self.column("engine", "", HCOMM_OP_EXPANSION_MODE="CCU_MS"), ["HOST"])
        forced = self.column("algorithm", "--algorithm ONE_SHOT,TWO_SHOT", HCOMM_ALGO="INLINE")
        self.assertEqual(forced, ["ONE_SHOT", "TWO_SHOT"])

    def test_buffers_and_streams(self):
        for flags, key, value in [
            ("--window", "window", True),
            ("--in-place", "in_place", True),
            ("--offset 24", "offset", 24),
            ("--stream", "stream", True),
        ]:
            self.assertEqual(self.report(flags)[key], value)

    def test_calls(self):
        report = self.report("--calls 3")
        self.assertEqual(report["calls"], 3)
        self.assertEqual([each["submission"] for each in report["results"]], ["queued", "graph"])
        [speedup] = report["speedups"]
        self.assertEqual((speedup["contender"], speedup["baseline"]), ("HOST/graph", "HOST/queued"))
        self.assertLessEqual({"geomean", "sizes"}, speedup.keys())

    def test_moe(self):
        records = self.report("--moe --tokens 1,3 --hidden 64 --topk 2")["results"]
        keys = ["operation", "tokens", "hidden", "topk", "contender", "wrong"]
        self.assertCountEqual(
            [[each[key] for key in keys] for each in records],
            [
                [name, n, 64, 2, "HOST", 0]
                for name in ["a2e+e2a", "dispatch+combine"]
                for n in [1, 3]
            ],
        )
        self.assertLessEqual({"time_us", "speedup"}, records[0].keys())

    def test_formats(self):
        self.assertIn("HOST", self.output(bench("--format compare")))
        table = self.output(bench("--format nccl"))
        self.assertRegex(table, r"size +count +type +redop .*time +algbw +busbw +#wrong")
        self.assertRegex(table, r"(?m)^ +32 +8 +float(32)? +sum ")

    def test_a_wrong_command_line(self):
        for flags in [
            "--unknown", "-b 64", "-f 1", "-d float128", "-o bitand", "--engine GPU", "--offset 4",
            "--tokens 1", "--in-place --calls 2", "--format xml",
        ]:  # fmt: skip
            self.assert_refused(bench(flags), BAD_COMMAND_LINE)

    def test_an_error_of_the_library(self):
        self.assert_refused(bench("", HCOMM_BUFFSIZE="much"), 1, "HCOMM_BUFFSIZE")


if __name__ == "__main__":
    unittest.main()
