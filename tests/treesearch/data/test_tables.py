import openpyxl
import pytest

from treesearch.data.tables import read_table
from treesearch.errors import UserError

EXPECTED = [{"path": "a.npy", "label": "NA"}, {"path": "b, 2.npy", "label": "007"}]


@pytest.mark.parametrize(
    "text",
    [
        'path,label\na.npy,NA\n"b, 2.npy",007\n',
        "\ufeffPath;LABEL\r\na.npy;NA\r\nb, 2.npy;007",
        "sep=;\npath;label;;\n;;;\na.npy;NA;;\n\nb, 2.npy;007;;\n",
        "Clips, spring study\n\npath\tlabel\na.npy\tNA\nb, 2.npy\t007\n",
        ' path , label \n a.npy , NA\npath,label\n "b, 2.npy", 007\n',
    ],
)
def test_a_csv_reads_the_same_however_it_was_saved(tmp_path, text):
    (tmp_path / "t.csv").write_bytes(text.encode())
    assert read_table(tmp_path / "t.csv", ["path", "label"]).to_dict("records") == EXPECTED


def test_a_workbook_is_searched_for_the_sheet_with_the_table(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes"])
    sheet = book.create_sheet()
    for row in ["Title"], [], [None, "Path", "Label"], [None, "a.npy", 3], [None, "b.npy"]:
        sheet.append(row)
    book.save(tmp_path / "t.xlsx")
    assert read_table(tmp_path / "t.xlsx", ["path"]).to_dict("index") == {
        4: {"path": "a.npy", "label": "3"},
        5: {"path": "b.npy", "label": ""},
    }


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.csv", b"path,class\na,b\n", "path, label, but it has 'path, class'"),
        ("t.csv", b"", "empty"),
        ("t.csv", b"path,label,Label\na,b,c\n", "two columns called 'label'"),
        ("t.csv", b"path,label\na,b,c\n", "row 2.*more cells"),
        ("t.csv", b'path,label\na,"b\nc,d\n', "quote"),
        ("t.csv", "path,label\né,b\n".encode("cp1252"), "UTF-8"),
        ("t.xlsx", b"path,label\n", "workbook"),
        ("t.xls", b"", "xlsx or CSV"),
    ],
)
def test_an_unclear_table_is_refused_with_the_cause(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(UserError, match=message):
        read_table(tmp_path / name, ["path", "label"])
