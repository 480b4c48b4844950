"""The examples and the manual's code run."""

import re
import runpy

import pytest
from support import ROOT

PAGES = [
    path
    for path in [ROOT / "README.md", ROOT / "CHANGELOG.md", *ROOT.glob("docs/*.md")]
    if "```python" in path.read_text("utf-8")
]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("quickstart", r"H0: variance = 0 .* 0\.0(8[6-9]|9[0-3])\d \(error"),
        ("report", r"reweighted(.|\n)*pass every check(.|\n)*Wrote report.html"),
        ("growth", r"SD of 1\|site +0\.8015"),
        ("meta_analysis", r"Intercept +0\.500 +0\.(38|39|40)(.|\n)*given nonzero"),
        ("heritability", r"given positive +0\.[345]"),
        ("families", r"gamma +log BF10 \d"),
        ("separation", r"no finite optimum(.|\n)*MAP fit"),
    ],
)
def test_example(name, expected, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(ROOT / "examples" / f"{name}.py")
    assert re.search(expected, capsys.readouterr().out)


@pytest.mark.parametrize("page", sorted(PAGES), ids=lambda path: path.name)
def test_page(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for block in re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.DOTALL):
        exec(block, names)
    assert "psl" in names
