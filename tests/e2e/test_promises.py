"""The manual's promises name tests that exist."""

import re

from harness import SOURCE


def test_each_test_that_the_manual_names_exists():
    named = [found for page in (SOURCE / "docs").glob("*.md")
             for found in re.findall(r"`(test_\w+\.py)::(\w+)`", page.read_text())]
    missing = [(file, test) for file, test in named
               if f"def {test}(" not in (SOURCE / "tests/e2e" / file).read_text()]
    assert named and missing == []
