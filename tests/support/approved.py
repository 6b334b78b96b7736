"""Long outputs are compared with a text that has been read and approved. After a change that is meant, run the test
with APPROVE=1 to write the text again, and read its diff."""

import os
from pathlib import Path

FOLDER = Path(__file__).parents[1] / "api" / "approved"


def assert_approved(name, text):
    path = FOLDER / f"{name}.txt"
    if os.environ.get("APPROVE"):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
    assert text.splitlines() == path.read_text(encoding="utf-8").splitlines()
