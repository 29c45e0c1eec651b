import json
from base64 import b64encode
from io import BytesIO

import numpy as np
import pytest
from mlflow.exceptions import MlflowException
from mlflow.pyfunc import load_model
from mlflow.pyfunc.scoring_server import invocations

from treesearch.model.model_folder import read_layout
from treesearch.registry.packaging import write_package
from treesearch.workspace.search_folder import SearchFolder


@pytest.fixture(scope="module")
def served(workspace, searched, tmp_path_factory):
    folder = SearchFolder(workspace, "first").results(1) / "model"
    write_package(folder, read_layout(folder), "", target := tmp_path_factory.mktemp("m") / "m")
    return load_model(str(target))


@pytest.fixture(scope="module")
def clip(generated):
    return np.load(generated / "clip0001.npy")


def test_every_form_of_a_clip_gives_the_same_row(served, clip):
    expected = served.predict(clip[None])
    alone = clip[:, 0]
    for given in (clip[None].astype(float), [clip], [clip.tolist()], alone[None], alone, [alone]):
        assert served.predict(given).equals(expected)
    assert sum(expected.probabilities[0].values()) == pytest.approx(1, abs=1e-4)
    assert expected.probability.dtype == float and len(served.predict([])) == 0


def test_params_ask_for_an_answer(served, clip):
    [row] = served.predict([clip], {"accuracy": 0.99}).itertuples()
    assert row.label in row.answer and row.cost > 0
    assert served.predict([clip]).answer[0] is None


def test_the_row_of_a_skipped_clip_carries_the_reason(served, clip):
    table = served.predict([clip[:1], clip, 0 * clip])
    assert table.label.isna().tolist() == table.reason.notna().tolist() == [True, False, True]
    assert "too short" in table.reason[0] and "Nobody" in table.reason[2]
    assert served.predict([clip[:1]], {"check": False}).label.notna().all()


def test_clips_of_two_lengths_go_through_json_and_come_back_without_nan(served, clip):
    gappy = clip.astype(object)
    gappy[3, 0, 2] = None
    body = json.dumps({"inputs": {"a": gappy.tolist(), "b": clip[:1].tolist()}})
    answer = invocations(body, "application/json", served, served.metadata.get_input_schema())
    good, brief = json.loads(answer.response, parse_constant=pytest.fail)["predictions"]
    assert good["probabilities"][good["label"]] == good["probability"] and good["reason"] is None
    assert brief["probability"] is None and "too short" in brief["reason"]


def packed(array):
    np.save(file := BytesIO(), array)
    return b64encode(file.getvalue()).decode()


def test_a_npy_file_in_base64_stands_for_a_clip_or_for_all(served, clip):
    def posted(inputs):
        body = json.dumps({"inputs": inputs})
        return json.loads(invocations(body, "application/json", served, None).response)

    clips = [clip, clip[::-1]]
    expected = posted(np.array(clips).tolist())
    assert len(expected["predictions"]) == 2
    assert posted(list(map(packed, clips))) == posted(packed(clips)) == expected
    assert posted({"a": packed(clips[0]), "b": clips[1].tolist()}) == expected


CUT_SHORT, PICKLED = packed(np.ones((9, 5, 3)))[:400], packed(np.array([{}]))


@pytest.mark.parametrize(
    "given", ["walk", "", [CUT_SHORT], [PICKLED], [["a"]], 3, np.ones((1, 9, 1, 4, 3))]
)
def test_what_is_no_clip_of_the_model_s_is_a_bad_request(served, given):
    with pytest.raises(MlflowException, match="frames, people, joints, axes") as raised:
        served.predict(given)
    assert raised.value.get_http_status_code() == 400
