import re
from pathlib import Path


def test_the_readme_example_runs(tmp_path, monkeypatch):
    [example] = re.findall(
        r"```python\n(.*?)```", (Path(__file__).parents[2] / "README.md").read_text("utf-8"), re.DOTALL
    )
    monkeypatch.chdir(tmp_path)
    exec(example, names := {})
    assert names["calibrated"].predict_interval(names["X_new"]).shape == (len(names["X_new"]), 2)
