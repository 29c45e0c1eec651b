from treesearch.data.text import one_spelling


def test_a_stray_spelling_joins_the_usual_one_and_other_labels_stay_apart():
    stray = ["Wave", "wave.", "\uff57ave", "wave\0", " wave "]
    assert set(one_spelling(["wave", "wave", *stray])) == {"wave"}
    assert one_spelling(["7", "7", "07", "7.0", "7."]) == ["7"] * 5
    apart = ["1.5", "15", "wave 2", "wave", "wave...", ".", ""]
    assert one_spelling(apart) == apart
