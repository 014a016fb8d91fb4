"""The build compiles every kernel."""

import re

from command import ROOT

from tools.precompile import kernel_calls


def test_the_build_reaches_every_kernel():
    defined = {
        (".".join(path.relative_to(ROOT).with_suffix("").parts), name)
        for path in (ROOT / "dbscan_cli").rglob("*.py")
        for name in re.findall(r"^@Kernel\ndef (\w+)", path.read_text(encoding="utf-8"), re.MULTILINE)
    }
    assert {call[:2] for call in kernel_calls()} == defined
