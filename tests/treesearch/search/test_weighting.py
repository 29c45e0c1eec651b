import numpy as np

from treesearch.search.voters import Validation, Voter
from treesearch.search.weighting import competent, fit_weights


def voters_and_val(clips, skills, subjects=None, seed=0):
    random, labels = np.random.default_rng(seed), np.arange(clips) % 5
    logits = [skill * np.eye(5)[labels] + random.normal(size=(clips, 5)) for skill in skills]
    voters = [Voter(key=str(n), logits=z, seconds=1, operations=1) for n, z in enumerate(logits)]
    return voters, Validation(np.arange(clips), labels, np.arange(clips) % (subjects or clips))


def copy_share(clips, subjects=None, seed=0):
    """The share of a voter whose two fellows are one and the same. Ideally it is a half."""
    (one, other), val = voters_and_val(clips, [1.5, 1.5], subjects, seed)
    weights = fit_weights([one, other, other], val)
    return weights[0] / weights.sum()


def test_weights_leave_the_plain_average_as_far_as_the_evidence_goes():
    assert abs(np.mean([copy_share(15, seed=seed) for seed in range(20)]) - 1 / 3) < 0.05
    assert abs(copy_share(3000) - 1 / 2) < 0.03


def test_one_persons_many_takes_are_less_evidence_than_many_people():
    assert 1 / 3 < copy_share(500, subjects=1) < copy_share(500)


def test_a_voter_at_chance_has_no_vote():
    voters, val = voters_and_val(100, [3, 0.1, 2.5])
    assert competent(voters, val) == [voters[0], voters[2]]
