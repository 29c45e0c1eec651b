import pytest

from search_spaces.loader import load_spec
from search_spaces.tree import from_nested
from treesearch.data import actions
from treesearch.errors import UserError
from treesearch.search.taxonomy import Taxonomy, read_attributes

CLASSES = ("01", "no", "Walk", "run")


def taxonomy(*settings, classes=CLASSES):
    return Taxonomy.of(classes, load_spec("auto", settings))


@pytest.mark.parametrize("classes", [actions.NTU, actions.SBU, actions.UTD_MHAD, actions.NW_UCLA])
def test_the_public_datasets_have_attributes(classes):
    values = taxonomy(classes=classes).attributes.values
    assert [len(values[name]) for name in ("mutual", "periodic")] == [len(classes)] * 2


def test_the_papers_tree_on_ntu_starts_with_the_mutual_actions():
    known = taxonomy("structures.top=paper", classes=actions.NTU)
    assert known.top.split[1] == (*range(49, 60), *range(105, 120))
    assert known.node_name(known.top.split) == "single vs mutual"
    assert sum(known.attributes.values["symmetric"].values()) == 10


def test_a_table_as_a_spreadsheet_saves_it(tmp_path):
    text = "My classes\n\nCLASS;Lower_Body;fast;Remarks\n01;No;;checked\n\nno;FALSE;\n"
    text += "walk;Yes;0\nRun ;TRUE;1\nhop;1;1\n"
    (tmp_path / "t.csv").write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert read_attributes(tmp_path / "t.csv", CLASSES).values == {
        "lower body": {0: False, 1: False, 2: True, 3: True},
        "fast": {2: False, 3: True},
    }
    top = taxonomy(f"attributes={tmp_path / 't.csv'}", "structures.split_by=[lower_body]").top
    assert top == from_nested([[0, 1], [2, 3]])


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("01,yes\nno,no\nwalk,maybe\nrun,no", "row 4, column 'fast': 'maybe'"),
        ("01,yes\nno,no\nwalk,no", "no row for the class 'run'"),
        ("01,yes\nno,no\nwalk,no\nrun,no\nRun,yes", "'run' twice"),
        ("01,ja\nno,ja\nwalk,nein\nrun,nein", "has no attribute"),
    ],
)
def test_a_mistake_in_a_table_is_named(tmp_path, rows, message):
    (tmp_path / "t.csv").write_text(f"class,fast\n{rows}")
    with pytest.raises(UserError, match=message):
        read_attributes(tmp_path / "t.csv", CLASSES)


def test_class_names_in_a_fixed_tree_stay_text():
    assert taxonomy("structures.top=[01, [no, walk, run]]").top == from_nested([0, [1, 2, 3]])


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("structures.top=[[01, no], [wlak, run]]", "Did you mean 'Walk'"),
        ("structures.top=[[01, no], run]", "'Walk' 0 times"),
        ("structures.top=[[01, no], walk, run]", "two branches"),
        ("structures.top=paper", "needs the attributes"),
        ("structures.split_by=[mutual]", "there are none"),
    ],
)
def test_a_mistake_in_a_fixed_tree_is_named(setting, message):
    with pytest.raises(UserError, match=message):
        taxonomy(setting)
