import pytest
from commands import run, run_json, search_arguments, settings

import treesearch
from treesearch.examples.paper_tables import columns_of
from treesearch.search.search_request import SearchRequest
from treesearch.search.tree_search import TreeSearch


def columns(workspace, preset, **changes):
    request = SearchRequest.of(preset, "toy", "table", None, settings(**changes), workspace, None)
    return columns_of(request, request.checked(TreeSearch)[0])


@pytest.mark.parametrize(
    ("preset", "titles"),
    [
        ("table2", ["without IAM", "ST-GCN mask", "IAM"]),
        ("table3", ["lower body", "periodic"]),
        (
            "table4",
            [
                f"{a}, {b}"
                for a in ("symmetric", "lower body", "periodic")
                for b in ("scratch", "MS2L")
            ],
        ),
    ],
)
def test_each_table_has_its_columns(workspace, generated, preset, titles):
    found = columns(workspace, preset, attributes=generated / "attributes.csv")
    assert [column.title for column in found] == titles


def test_a_dataset_without_the_attribute_is_refused(workspace):
    with pytest.raises(treesearch.UserError, match="classes that differ in 'symmetric'"):
        columns(workspace, "table1")


def test_table_1_prints_real_routing_beside_the_oracle(workspace, generated):
    changes = {"attributes": generated / "attributes.csv", "encoders.trials": 1}
    arguments = ["search", "table1", *search_arguments("table1", "toy", **changes)[2:]]
    table = run_json(workspace.root, *arguments)["table"]
    rows = table["rows"]
    assert table["columns"] == ["without IAM", "IAM"]
    for column, search in enumerate(table["searches"]):
        test = treesearch.status(search, workspace=workspace.root)["test"]
        assert rows["Real routing"][column] == test["hard"]
        assert rows["Oracle routing (upper bound)"][column] == test["oracle"] >= test["hard"]
    assert "Oracle, symmetric clips" in run(workspace.root, "status", "table1").stdout
    with pytest.raises(treesearch.UserError, match=r"table1\.iam"):
        treesearch.report("table1", workspace=workspace.root)
