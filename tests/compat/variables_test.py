"""What each HCOMM_* variable but HCOMM_TOPOLOGY accepts, does and refuses; the counters' names."""

import json
import re
import socket
import unittest

from harness import ENGINES, INVALID_ARGUMENT, INVALID_USAGE, TIMEOUT, Case, inspect, probe

CCU_E_NOT_SUPPORT = 5


class Variables(Case):
    def summed(self, words="sum", **variables):
        """What rank 0 of two says of a sum, which must be right on both."""
        reports = [json.loads(self.output(rank)) for rank in probe(words, **variables)]
        self.assertEqual([(each["rank"], each["sum"]) for each in reports], [(0, 3), (1, 3)])
        return reports[0]

    def settings(self, **variables):
        said = self.output(inspect("config -n 1", **variables))
        return dict(re.findall(r"(HCOMM_\w+) +(\S+)", said))

    def test_a_variable_that_is_empty_has_its_default(self):
        defaults = {
            "HCOMM_OP_EXPANSION_MODE": "AUTO",
            "HCOMM_ALGO": "AUTO",
            "HCOMM_BUFFSIZE": "8388608",
            "HCOMM_TIMEOUT": "1800",
            "HCOMM_DEBUG": "WARN",
            "HCOMM_CCU_GENERATION": "2",
            "HCOMM_CCU_FUSION": "ON",
            "HCOMM_CCU_STRICT": "OFF",
            "HCOMM_CCU_SEED": "0",
            "HCOMM_CCU_HANDOFF": "OFF",
        }
        found = self.settings(**dict.fromkeys(defaults, ""))
        self.assertEqual(found, found | defaults)

    def test_spellings(self):
        for name, spellings in {
            "HCOMM_BUFFSIZE": {"4K": "4096", " 2m ": "2097152", "1G": "1073741824"},
            "HCOMM_TIMEOUT": {"0": "0", "90.5": "90.5", "1e3": "1000"},
            "HCOMM_ALGO": {name.lower(): name for name in ["INLINE", "DOUBLING", "RING", "AUTO"]},
            "HCOMM_CCU_STRICT": {"1": "ON", "on": "ON", "0": "OFF", "Off": "OFF"},
            "HCOMM_CCU_SEED": {str(2**64 - 1): str(2**64 - 1)},
            "HCOMM_CCU_HANDOFF": {"off": "OFF", "1M": "1048576"},
        }.items():
            for text, meaning in spellings.items():
                self.assertEqual(self.settings(**{name: text})[name], meaning)

    def test_a_bad_value_is_refused_by_name(self):
        for name, texts in {
            "HCOMM_OP_EXPANSION_MODE": ["GPU"],
            "HCOMM_ALGO": ["FASTEST"],
            "HCOMM_BUFFSIZE": ["much", "4095", "-1"],
            "HCOMM_TIMEOUT": ["-1", "soon"],
            "HCOMM_DEBUG": ["LOUD"],
            "HCOMM_CCU_RESOURCES": ["buffer", "pixels=1"],
            "HCOMM_CCU_GENERATION": ["0"],
            "HCOMM_CCU_FUSION": ["2"],
            "HCOMM_CCU_STRICT": ["2"],
            "HCOMM_CCU_SEED": ["x"],
            "HCOMM_CCU_HANDOFF": ["x"],
            "HCOMM_COMM_ID": ["127.0.0.1:7000", "127.0.0.1:7000/short"],
            "HCOMM_NRANKS": ["0", "385"],
        }.items():
            for text in texts:
                with self.subTest(name, text=text):
                    [rank] = probe("sum", ranks=1, **{name: text})
                    self.assert_refused(rank, INVALID_ARGUMENT, name)

    def test_op_expansion_mode(self):
        names = {name: name for name in ENGINES} | {"AI_CPU": "AICPU_TS", " ccu_ms ": "CCU_MS"}
        for text, engine in names.items():
            self.assertEqual(self.summed(HCOMM_OP_EXPANSION_MODE=text)["engine"], engine)
        self.assertIn(self.summed(HCOMM_OP_EXPANSION_MODE="AUTO")["engine"], ENGINES)

    def test_ranks_with_different_engines_agree_on_one(self):
        self.assertEqual(self.summed(HCOMM_OP_EXPANSION_MODE=["CCU_MS", "HOST"])["engine"], "HOST")

    def test_the_config_beats_the_variable(self):
        self.assertEqual(
            self.summed("sum HOST", HCOMM_OP_EXPANSION_MODE="CCU_MS")["engine"], "HOST"
        )

    def test_algo(self):
        for name in ["ONE_SHOT", "TWO_SHOT"]:
            self.assertEqual(self.summed(HCOMM_ALGO=name)["algorithm"], name)
        for name in ["DIRECT", "SINGLE_COPY"]:  # A call that one cannot run gets another.
            self.summed(HCOMM_ALGO=name)

    def test_buffsize(self):
        self.summed(HCOMM_BUFFSIZE=["4K", "4096"])
        for rank in probe("sum", HCOMM_BUFFSIZE=["4K", "8K"]):
            self.assert_refused(rank, INVALID_USAGE, "HCOMM_BUFFSIZE")

    def test_timeout(self):
        [alone] = probe("sum", ranks=1, HCOMM_NRANKS=2, HCOMM_TIMEOUT=0.2)
        self.assert_refused(alone, TIMEOUT, "HCOMM_TIMEOUT")

    def test_job_id_keeps_jobs_apart(self):
        for rank in probe("sum", HCOMM_JOB_ID=[f"{self.scratch}a", f"{self.scratch}b"],
                          HCOMM_TIMEOUT=0.3):  # fmt: skip
            self.assert_refused(rank, TIMEOUT)

    def test_debug(self):
        fallback = {"HCOMM_OP_EXPANSION_MODE": "CCU_MS", "HCOMM_CCU_RESOURCES": "buffer=0"}
        none, warn, info, trace = (
            probe("sum", HCOMM_DEBUG=level, **fallback)[0].stderr.count("\n")
            for level in ["NONE", "WARN", "INFO", "TRACE"]
        )
        self.assertTrue(0 == none < warn < info < trace, (none, warn, info, trace))

    def test_trace(self):
        self.summed(HCOMM_TRACE=self.scratch / "run.json")
        for rank in range(2):
            [file] = self.scratch.glob(f"run.*.rank{rank}.json")
            events = json.loads(file.read_text())
            self.assertTrue(any("AllReduce" in event.get("name", "") for event in events))

    def test_ccu_resources(self):
        ran = self.summed("sum CCU_MS", HCOMM_CCU_RESOURCES="mission=2, buffer=0")
        self.assertEqual(ran["engine"], "CCU_SCHED")
        names = "instruction variable address event buffer loop mission counter channel".split()
        self.summed(HCOMM_CCU_RESOURCES=",".join(f"{name}=1" for name in names))

    def test_ccu_handoff(self):
        for size, engine in {"64K": "CCU_SCHED", "63K": "AICPU_TS"}.items():
            self.assertEqual(self.summed("sum CCU_SCHED", HCOMM_CCU_HANDOFF=size)["engine"], engine)

    def test_ccu_fusion(self):
        self.assertGreater(self.summed("sum CCU_MS", HCOMM_CCU_FUSION="ON")["fused"], 0)
        self.assertEqual(self.summed("sum CCU_MS", HCOMM_CCU_FUSION="OFF")["fused"], 0)

    def test_ccu_generation(self):
        self.output(*probe("multiply", ranks=1, HCOMM_CCU_GENERATION=2))
        self.assert_refused(*probe("multiply", ranks=1, HCOMM_CCU_GENERATION=1), CCU_E_NOT_SUPPORT)

    def test_ccu_strict_accepts_the_built_in_kernels(self):
        ran = self.summed("sum CCU_MS", HCOMM_CCU_STRICT=1, HCOMM_CCU_SEED=7)
        self.assertEqual(ran["engine"], "CCU_MS")

    def test_counters(self):
        for name in """doorbells tasks_expanded tasks_executed cache_hits cache_misses
            kernel_launches kernels_translated instructions instructions_fused bytes_read
            bytes_written retries network_bytes""".split():
            self.output(*probe(f"counter {name}", ranks=1))
        self.assert_refused(*probe("counter none", ranks=1), INVALID_ARGUMENT)

    def test_kernel_check(self):
        self.output(*probe("kernel", ranks=1, HCOMM_KERNEL_CHECK=0))
        self.assert_refused(*probe("kernel", ranks=1, HCOMM_KERNEL_CHECK=1), INVALID_USAGE, "hasty")

    def test_comm_id_joins_ranks_whatever_their_job_ids(self):
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        self.summed(HCOMM_COMM_ID=f"127.0.0.1:{port}/{'s' * 16}", HCOMM_JOB_ID=["a", "b"])

    def test_socket_ifname(self):
        for text in ["lo", "=lo", "=absent,lo"]:
            self.output(*probe("id", ranks=1, HCOMM_SOCKET_IFNAME=text))
        [rank] = probe("id", ranks=1, HCOMM_SOCKET_IFNAME="=l")
        self.assert_refused(rank, INVALID_ARGUMENT, "HCOMM_SOCKET_IFNAME")


if __name__ == "__main__":
    unittest.main()
