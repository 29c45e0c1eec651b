from treesearch.workspace.tree_result import FoldResult, TreeResult


def verdict(*caveats_of_folds):
    folds = [FoldResult.model_construct(caveats=caveats) for caveats in caveats_of_folds]
    return TreeResult.model_construct(folds=folds, against={}, number=1).verdict()


def test_a_caveat_is_given_once_and_says_in_how_many_folds_it_holds():
    first, second = (f"It decides alone. Give --budget {m}m." for m in (3, 2))
    assert verdict([first], [second]) == [first]
    assert verdict([], [first], [second]) == [f"In 2 of 3 folds: {first}"]
