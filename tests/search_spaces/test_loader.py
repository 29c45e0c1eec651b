import pytest

from search_spaces.dimensions import Range
from search_spaces.hyperparameters import ENCODER_SETTINGS, first_trials
from search_spaces.loader import PRESETS, load_spec
from treesearch.errors import UserError


@pytest.mark.parametrize("name", PRESETS)
def test_every_preset_loads_and_its_known_good_trials_lie_in_its_space(name):
    spec = load_spec(name)
    for listed, allowed in zip(
        spec.encoders.first_trials, first_trials(spec, ENCODER_SETTINGS), strict=True
    ):
        dropped = {key for key in listed if key in ENCODER_SETTINGS} - set(allowed)
        assert not any(isinstance(spec.setting(key), list | Range) for key in dropped)


def test_a_preset_extends_another():
    spec = load_spec("ntu120-mutual")
    assert (spec.network.size, spec.budget, spec.protocol[0]) == ("paper", "6h", "mutual26-xsub")


def test_a_file_as_people_type_it_equals_the_same_settings_by_flag(tmp_path):
    text = "# mine\n\nBudget: 5m\nMS2L:\n  Mode: off\niam.frozen-share: [0, 1e-1]\nnodes:\n\n"
    (tmp_path / "s.yaml").write_text(text, encoding="utf-8-sig", newline="\r\n")
    by_flag = load_spec("auto", ["budget=5m", "ms2l.mode=off", "iam.frozen_share=[0, 0.1]"])
    assert load_spec(tmp_path / "s.yaml") == by_flag
    assert (by_flag.ms2l.mode, by_flag.iam.frozen_share) == ("off", [0, 0.1])


def test_a_fixed_setting_overrules_the_known_good_trials():
    spec = load_spec("auto", {"ms2l.mode": "joint", "recipe.turn": {"low": 1.0, "high": 2.0}})
    assert not {"ms2l.mode", "recipe.turn"} & set(first_trials(spec, ENCODER_SETTINGS)[0])


def test_a_table_is_found_beside_the_spec(tmp_path):
    (tmp_path / "s.yaml").write_text("attributes: tables\\mine.csv")
    assert load_spec(tmp_path / "s.yaml").attributes == str(tmp_path / "tables" / "mine.csv")


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        (
            "ms2l.jigsaw_wieght=1",
            "Unknown key 'ms2l.jigsaw_wieght'. Did you mean 'ms2l.jigsaw_weight'",
        ),
        ("max_epochs=3", "Did you mean 'recipe.max_epochs'"),
        ("protcol=cv5", "Did you mean 'protocol'"),
        ("ms2l.mode=jiont", "ms2l.mode: .*'joint'.*not 'jiont'"),
        ("iam.frozen_share=2", "iam.frozen_share: .*less than or equal to 1"),
        ("recipe.turn={low: 2, high: 1}", "recipe.turn: low must be at most high"),
        ("recipe.learning_rate=nan", "recipe.learning_rate: .*finite"),
        ("network.streams=joint+bones", "network.streams: join some of"),
        ("network.size=huge", "size must be auto or one of tiny"),
        ("network.sizes.tiny.strides=[1]", "one stride for each width"),
        ("encoders.first_trials=[{iam.mod: iam}]", "Did you mean 'iam.mode'"),
        ("extends=ntu", "'ntu' is not a preset"),
        ("seed", "write key=value"),
        ("seed=[", "not valid YAML"),
        ("nodes={kind: binary, kind: scratch}", "'kind' is given twice"),
        ("structures.top=[&a [x], *a]", "Aliases"),
    ],
)
def test_a_mistake_is_named(setting, message):
    with pytest.raises(UserError, match=message):
        load_spec("auto", [setting])


def test_an_empty_file_is_not_taken_for_the_defaults(tmp_path):
    (tmp_path / "s.yaml").touch()
    with pytest.raises(UserError, match="must hold `key: value` lines"):
        load_spec(tmp_path / "s.yaml")
