import re
import runpy
from pathlib import Path

import pytest

PAGE = Path(__file__).parents[2] / "docs" / "recipes.md"


@pytest.mark.slow
def test_the_recipes_run(built, tmp_path, monkeypatch):
    text = PAGE.read_text()
    blocks = re.findall(r"```python\n(.*?)```", text, re.DOTALL)
    assert len(blocks) > text.count("\n## ") >= 6
    (tmp_path / "records").symlink_to(built.out)
    (tmp_path / "recipes.py").write_text("\n".join(blocks))
    monkeypatch.chdir(tmp_path)
    runpy.run_path("recipes.py")
