"""The compiler's and the linker's defences are in the binary."""

import re
import subprocess

from harness import COPPICE


def test_the_binary_is_relocatable_and_has_no_memory_that_is_both_written_and_run():
    facts = subprocess.run(["readelf", "--wide", "--segments", "--dynamic", "--dyn-syms", COPPICE],
                           capture_output=True, text=True, check=True).stdout
    assert re.search(r"FLAGS_1.* NOW PIE", facts) and "GNU_RELRO" in facts
    assert re.search(r"GNU_STACK.* RW ", facts) and " RWE " not in facts
    assert "__stack_chk_fail" in facts
