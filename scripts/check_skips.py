"""Lists the skipped tests in JUnit reports, and fails unless each is allowed.

It reads the reports of ctest, GoogleTest and pytest. .ci/allowed-skips.ini describes the list.
"""

import argparse
import configparser
import re
import subprocess
import sys
from fnmatch import fnmatchcase
from pathlib import Path
from xml.etree import ElementTree

# Where a test's output gives its reason: after GoogleTest's heading, unittest's or our own.
REASON = re.compile(r"(?:: Skipped\n|\.\.\. skipped |^skipped: )(.+)", re.MULTILINE)


def skip_reason(case: ElementTree.Element) -> str | None:
    skipped = case.find("skipped")
    if skipped is None:
        return "it is disabled" if case.get("status") in ("disabled", "notrun") else None
    printed = REASON.findall(case.findtext("system-out", ""))
    return "; ".join(dict.fromkeys(printed)) or " ".join(skipped.get("message", "").split())


def name_of(case: ElementTree.Element) -> str:
    name, suite = case.get("name", ""), case.get("classname", "")
    return name if suite in ("", name) else f"{suite}.{name}"


def allows(entry: configparser.SectionProxy, name: str, reason: str) -> bool:
    if not fnmatchcase(name, entry["tests"]) or not re.search(entry["message"], reason):
        return False
    # The machine is asked separately, so that a test's own broken probe cannot excuse it.
    probe = entry.get("unless", "false")
    return subprocess.run(probe, shell=True, capture_output=True).returncode != 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("allowed", type=Path, help="the list of skips that are allowed")
    parser.add_argument("reports", type=Path, nargs="+")
    arguments = parser.parse_args()

    allowed = configparser.ConfigParser(interpolation=None)
    allowed.read_string(arguments.allowed.read_text())
    refused = 0
    for report in arguments.reports:
        try:
            cases = list(ElementTree.parse(report).iter("testcase"))
        except (OSError, ElementTree.ParseError) as error:
            sys.exit(f"cannot read {report}: {error}")
        if not cases:
            sys.exit(f"{report} has no tests")
        skips = [(name_of(case), why) for case in cases if (why := skip_reason(case)) is not None]
        print(f"{report}: {len(skips)} of {len(cases)} tests were skipped")
        for name, reason in skips:
            entries = (each for each in allowed.sections() if allows(allowed[each], name, reason))
            entry = next(entries, None)
            print(f"  {name} ({reason}): {f'allowed. {entry}' if entry else 'NOT ALLOWED'}")
            refused += entry is None
    if refused:
        sys.exit(f"skips that {arguments.allowed} does not allow: {refused}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
