"""CI's own checks refuse a planted fault: a skipped test, and a file that needs a unity build."""

import json
import os
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


class Case(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)

    def run_here(self, *command):
        return subprocess.run(command, cwd=self.folder, capture_output=True, text=True, timeout=120)

    def script(self, name, *arguments):
        return self.run_here(sys.executable, "-B", ROOT / "scripts" / name, *arguments)

    def write(self, name, text):
        (self.folder / name).parent.mkdir(exist_ok=True)
        (self.folder / name).write_text(text)


class Skips(Case):
    def check(self, allowed=""):
        self.write("allowed.ini", allowed)
        return self.script("check_skips.py", "allowed.ini", "report.xml")

    def run_ctest(self, tests):
        project = "cmake_minimum_required(VERSION 3.22)\nproject(p NONE)\nenable_testing()\n"
        self.write("CMakeLists.txt", f'{project}include("{ROOT}/cmake/Testing.cmake")\n{tests}')
        assert self.run_here(os.environ["CMAKE"], ".").returncode == 0
        return self.run_here(os.environ["CTEST"], "--output-junit", "report.xml").returncode

    def test_each_kind_of_skip_is_refused_with_its_reason(self):
        self.write("skips.py", "import unittest\nclass T(unittest.TestCase):\n"
                   "  def test(self): self.skipTest('no pen')\nunittest.main()")  # fmt: skip
        status = self.run_ctest("""
            add_test(NAME passes COMMAND true)
            add_skipped_test(absent "no ink")
            add_python_test(python skips.py)
            add_test(NAME off COMMAND true)
            set_tests_properties(off PROPERTIES DISABLED ON)""")
        assert status == 0
        result = self.check()
        assert result.returncode == 1, result
        assert result.stdout.splitlines() == [
            "report.xml: 3 of 4 tests were skipped",
            "  absent (no ink): NOT ALLOWED",
            "  python ('no pen'): NOT ALLOWED",
            "  off (it is disabled): NOT ALLOWED",
        ], result.stdout

    def test_an_entry_allows_only_its_tests_its_message_and_its_machines(self):
        self.run_ctest('add_skipped_test(plot.colours "no ink")')
        for entry, status in [
            ("tests = plot.*\nmessage = ink", 0),
            ("tests = plot.*\nmessage = ink\nunless = false", 0),
            ("tests = plot.*\nmessage = ink\nunless = true", 1),
            ("tests = plot.*\nmessage = paper", 1),
            ("tests = print.*\nmessage = ink", 1),
        ]:
            assert self.check(f"[Ink is dear]\n{entry}").returncode == status, entry

    def test_a_report_that_is_absent_or_empty_is_refused(self):
        assert "cannot read report.xml" in self.check().stderr
        self.write("report.xml", "<testsuite/>")
        assert "has no tests" in self.check().stderr


class CompileAlone(Case):
    def test_a_file_that_borrows_an_include_is_refused(self):
        unity = self.folder / "Unity/unity.cxx"
        self.write(unity, f'#include "{self.folder}/a.cpp"\n#include "{self.folder}/b.cpp"\n')
        command = f"{os.environ['CXX']} -o unity.o -c {unity}"
        entry = {"file": str(unity), "directory": str(self.folder), "command": command}
        self.write("compile_commands.json", json.dumps([entry]))
        self.write("a.cpp", "#include <cstdint>\nstd::int8_t a;\n")

        self.write("b.cpp", "#include <cstdint>\nstd::int8_t b;\n")
        assert self.script("compile_alone.py", ".").returncode == 0
        self.write("b.cpp", "std::int8_t b;\n")
        result = self.script("compile_alone.py", ".")
        assert (result.returncode, result.stdout) == (1, "1 of 2 files compile alone\n"), result
        assert "b.cpp" in result.stderr


if __name__ == "__main__":
    unittest.main()
