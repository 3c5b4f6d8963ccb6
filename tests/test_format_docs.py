"""`make docs-check` must fail when the reference is behind the code."""

import shutil

import pytest

from scripts import format_docs


@pytest.fixture
def folder(tmp_path, monkeypatch):
    copy = shutil.copytree(format_docs.FOLDER, tmp_path / "formats")
    monkeypatch.setattr(format_docs, "FOLDER", copy)
    format_docs.main([])
    return copy


def test_a_stale_table_is_noticed_and_mended(folder):
    page, row = folder / "fatbin.md", "| 28 | 4 | `sm` |"
    current = page.read_text("utf-8")
    assert row in current
    assert format_docs.main(["--check"]) == 0
    page.write_text(current.replace(row, "| 24 | 4 | `sm` |"), "utf-8")
    assert format_docs.main(["--check"]) == 1
    assert format_docs.main([]) == 0
    assert page.read_text("utf-8") == current


def test_a_layout_that_no_page_shows_is_noticed(folder):
    (folder / "bundle.md").unlink()
    with pytest.raises(SystemExit, match="ccob"):
        format_docs.main(["--check"])
