"""Today's C headers declare all that the released ones did, with the same types.

Each released declaration becomes C++ that compiles only if today's agrees with it. The values of
enums and constants are in tests/structure/layout.c.
"""

import os
import re
import shutil
import unittest
from pathlib import Path

from harness import Case, run

RELEASED = Path(__file__).resolve().parent / "0.1.0/include"
TODAY = Path(__file__).resolve().parents[2] / "include"
HEADERS = sorted(str(path.relative_to(RELEASED)) for path in RELEASED.rglob("*.h"))


def compiler(include, source, *flags):
    return run(os.environ["CXX"], f"-I{include}", "-xc++", "-std=c++17", *flags, "-", stdin=source)


def declarations(include, header):
    """The declarations that including the header gives, without the system's."""
    text, ours = "", False
    for line in compiler(include, f"#include <{header}>", "-E").stdout.splitlines():
        if marker := re.match(r'# \d+ "(.*)"', line):
            ours = marker[1].startswith(str(include))
        elif ours and not re.match(r'#|extern "C" {$|}$', line):
            text += line + " "
    return [" ".join(each.split()) for each in re.findall(r"(?:[^;{]|{[^}]*})+;", text)]


def structs(declared):
    """Gives each struct's name its body."""
    matches = (re.fullmatch(r"typedef struct \w* ?{(.*)} (\w+);", each) for each in declared)
    return {match[2]: match[1] for match in matches if match}


def fields(body):
    body = re.sub(r"\(\*(\w+)\)\([^)]*\)", r"\1", body)  # A pointer to a function.
    return re.findall(r"(\w+)(?:\[[^]]*\])? ?[,;]", body)


def struct_checks(name, released, today):
    yield f"struct Released_{name} {{{released}}};"
    for field in fields(released):
        yield (
            f"static_assert(std::is_same_v<decltype({name}::{field}), "
            f"decltype(Released_{name}::{field})> && "
            f"offsetof({name}, {field}) == offsetof(Released_{name}, {field}), "
            f'"{name}.{field} has changed");'
        )
    for field in sorted(set(fields(today)) - set(fields(released))):
        if fields(released)[0] != "size":
            yield f'static_assert(false, "{name} has no size field, so it cannot gain {field}");'
        yield (
            f"static_assert(offsetof({name}, {field}) >= sizeof(Released_{name}), "
            f'"{name}.{field} lies in bytes that released programs leave unset");'
        )


def complaints(include, header):
    released = declarations(RELEASED, header)
    today = structs(declarations(include, header))
    lines = [f"#include <{header}>", "#include <cstddef>", "#include <type_traits>"]
    for name, body in structs(released).items():
        lines += struct_checks(name, body, today.get(name, ""))
    for each in released:
        if "{" not in each:
            # Naming it shows that it exists. Declaring it again with another type is an error.
            name = re.search(r"\(\*(\w+)\)|(\w+)\(|(\w+);", each)
            lines.append(f"namespace exists {{ using ::{name[name.lastindex]}; }}")
            lines.append(f'extern "C" {{ {each} }}')
    outcome = compiler(include, "\n".join(lines), "-fsyntax-only")
    return outcome.stderr if outcome.returncode != 0 else ""


class Declarations(Case):
    def test_every_released_one_stands(self):
        for header in HEADERS:
            with self.subTest(header):
                self.assertEqual(complaints(TODAY, header), "")

    def test_all_of_them_are_read(self):
        found = {each for header in HEADERS for each in declarations(RELEASED, header)}
        self.assertEqual(sum(not each.startswith("typedef") for each in found), 163)
        self.assertEqual(len(structs(found)), 21)

    def edited(self, header, old, new):
        """The complaints about a copy of the release that has this change."""
        include = shutil.copytree(RELEASED, self.scratch / "include", dirs_exist_ok=True)
        text = (include / header).read_text()
        self.assertIn(old, text)
        (include / header).write_text(text.replace(old, new))
        return complaints(include, header)

    def test_a_break_is_found(self):
        for old, new, named in [
            ("hcommBarrier(hcommComm_t comm, ", "hcommBarrier(", "hcommBarrier"),
            ("hcommResult_t hcommBarrier(", "int hcommBarrier(", "hcommBarrier"),
            ("hcommBarrier(", "hcommFence(", "hcommBarrier"),
            ("double timeout; ", "int64_t timeout; ", "hcommConfig_t.timeout has changed"),
            ("} hcommExchange_t;", "int flags; } hcommExchange_t;", "flags lies in bytes"),
            ("} hcommRebinding_t;", "int flags; } hcommRebinding_t;", "cannot gain flags"),
            ("void (*hcommHostFn_t)", "int (*hcommHostFn_t)", "hcommHostFn_t"),
        ]:
            with self.subTest(new):
                self.assertIn(named, self.edited("hcomm/hcomm.h", old, new))

    def test_a_struct_with_a_size_may_grow(self):
        grown = "size_t flags; } hcommExchange_t;"
        self.assertEqual(self.edited("hcomm/hcomm.h", "} hcommExchange_t;", grown), "")


if __name__ == "__main__":
    unittest.main()
