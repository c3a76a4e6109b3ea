"""The first version of the topology file, in the forms in which people write and save it."""

import codecs
import unittest

from harness import BAD_COMMAND_LINE, INVALID_ARGUMENT, Case, inspect, probe

CLUSTER = """\
// Four ranks. The cable between 0 and 3 is out, and 1 to 2 is slow (café, 5 µs).
{
  "ranks": 4,
  "fully_connected": true,
  "missing_links": [[0, 3]],
  "defaults": {"gigabytes_per_second": 20, "latency_microseconds": 2},
  "links": [{"between": [1, 2], "gigabytes_per_second": 12.5, "latency_microseconds": 5}]
}
"""

LISTED = """{
  "links": [[1, 0], [0, 2], {"between": [1, 3]}, [3, 2], /* The slow one: */
            {"latency_microseconds": 5.0, "gigabytes_per_second": 1.25e1, "between": [2, 1],},],
  "defaults": {"latency_microseconds": 2, "gigabytes_per_second": 20},
  "fully_connected": false,
  "ranks": 4,
}"""

SAME_CLUSTER = {
    "every link listed, in another order, with trailing commas": LISTED.encode(),
    "CRLF": CLUSTER.replace("\n", "\r\n").encode(),
    "CR": CLUSTER.replace("\n", "\r").encode(),
    "tabs and blank lines": f"\n\n{CLUSTER}\n \n".replace("  ", "\t").encode(),
    "one line": "".join(CLUSTER.split("\n", 1)[1].split()).encode(),
    "a comment at the very end": f"{CLUSTER}// end".encode(),
    "UTF-8 with a mark": CLUSTER.encode("utf-8-sig"),
    "UTF-16 LE": CLUSTER.encode("utf-16-le"),
    "UTF-16 BE": CLUSTER.encode("utf-16-be"),
    "UTF-16 LE with a mark and CRLF": codecs.BOM_UTF16_LE
    + CLUSTER.replace("\n", "\r\n").encode("utf-16-le"),
    "UTF-16 BE with a mark": codecs.BOM_UTF16_BE + CLUSTER.encode("utf-16-be"),
    "Windows-1252": CLUSTER.encode("cp1252"),
}


class Topology(Case):
    def saved(self, content):
        file = self.scratch / "my cluster.json"
        file.write_bytes(content)
        return file

    def linked(self, content):
        ranks = probe("links", ranks=4, HCOMM_TOPOLOGY=self.saved(content))
        return "".join(map(self.output, ranks)).split()

    def model(self, content, members="1,2"):
        words = f"model -c AlltoAllDetour --members {members} --links 12 --topology"
        return inspect(words, self.saved(content))

    def test_the_library_has_the_links_of_the_file(self):
        self.assertEqual(self.linked(CLUSTER.encode()), ["0-1", "0-2", "1-2", "1-3", "2-3"])
        ring = b'{"ranks": 4, "links": [[0, 1], [1, 2], [2, 3], [3, 0]]}'
        self.assertEqual(self.linked(ring), ["0-1", "0-3", "1-2", "2-3"])

    def test_the_model_has_its_costs(self):
        # The direct form puts 1 MiB on the pair's link.
        self.assertIn("1048576 bytes, busy for 83.89 us", self.output(self.model(CLUSTER.encode())))
        usual = self.output(self.model(CLUSTER.encode(), "0,1"))
        self.assertIn("1048576 bytes, busy for 52.43 us", usual)
        later = CLUSTER.replace('"latency_microseconds": 2', '"latency_microseconds": 3')
        self.assertNotEqual(self.output(self.model(later.encode(), "0,1")), usual)

    def test_each_form_means_the_same(self):
        expected = self.output(self.model(CLUSTER.encode()))
        for form, content in SAME_CLUSTER.items():
            with self.subTest(form):
                self.assertEqual(self.output(self.model(content)), expected)
                self.assertEqual(self.linked(content), ["0-1", "0-2", "1-2", "1-3", "2-3"])

    def test_a_mistake_is_refused_with_the_file_and_the_line(self):
        for old, new, line in [
            ('"ranks": 4', '"ranks": "four"', 3),
            ('"ranks": 4,', '"ranks": 4, "ranks": 4,', 3),
            ("fully_connected", "fully_conected", 4),
            ("[0, 3]", "[0, 4]", 5),
            ("[0, 3]", "[3, 3]", 5),
            ("[0, 3]", "[0, 3], [3, 0]", 5),
            (": 20", ": 0", 6),
            ("12.5", "12,5", 7),
        ]:
            with self.subTest(new):
                content = CLUSTER.replace(old, new).encode()
                named = ["my cluster.json", f"line {line}"]
                self.assert_refused(self.model(content), BAD_COMMAND_LINE, *named)
                [rank] = probe("links", ranks=1, HCOMM_TOPOLOGY=self.saved(content))
                self.assert_refused(rank, INVALID_ARGUMENT, *named)

    def test_a_file_that_is_absent_or_for_other_ranks_is_refused(self):
        for file in [self.scratch / "absent.json", self.saved(CLUSTER.encode())]:
            self.assert_refused(*probe("links", ranks=1, HCOMM_TOPOLOGY=file), INVALID_ARGUMENT)


if __name__ == "__main__":
    unittest.main()
