import pytest

from treesearch.errors import UserError
from treesearch.workspace.outputs import as_csv, write_output

PAGE, PICTURE = "<!doctype html>\n<p>", b"\x89PNG\r\n\x1a\n"
TABLE = as_csv([{"clip": "a", "label": "=1", "probability": 0.5, "=wave": 0.5}])


@pytest.mark.parametrize(
    ("name", "earlier", "content", "suffix"),
    [
        ("keep.csv", b"path,label\n", PAGE, ".html"),
        ("manifest.csv", b"clip,label,subject\n", TABLE, None),
        ("paper.tex", b"\\documentclass{article}\n", "% Test accuracy\n", None),
        ("clip.npy", b"\x93NUMPY\x01\x00", PICTURE, ".png"),
    ],
)
def test_a_file_of_another_kind_is_left_as_it_is(tmp_path, name, earlier, content, suffix):
    (tmp_path / name).write_bytes(earlier)
    with pytest.raises(UserError, match=f"{name} exists and is another kind"):
        write_output(tmp_path / name, content, suffix)
    assert (tmp_path / name).read_bytes() == earlier


@pytest.mark.parametrize(
    ("name", "earlier", "content", "suffix"),
    [
        ("report.HTML", b"<html>", PAGE, ".html"),
        ("report", PAGE.encode() + b"older", PAGE, ".html"),
        ("saved in excel.csv", b"\xef\xbb\xbfclip,label,probability,kick\r\n", TABLE, None),
        ("empty.csv", b"", TABLE, None),
    ],
)
def test_an_earlier_output_is_replaced(tmp_path, name, earlier, content, suffix):
    (tmp_path / name).write_bytes(earlier)
    assert write_output(tmp_path / name, content, suffix).read_text() == content


def test_no_cell_is_a_formula():
    assert TABLE == "clip,label,probability,'=wave\na,'=1,0.5,0.5\n"
