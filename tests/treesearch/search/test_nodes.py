from types import SimpleNamespace

import numpy as np

from treesearch.model.fusion import one_each
from treesearch.search.stages.nodes import Specialist
from treesearch.search.team import Team
from treesearch.search.voters import Validation, Voter
from treesearch.search.weighting import fit_mixtures

LABELS = np.arange(400) % 4


def network(classes, skill, seed):
    noise = np.random.default_rng(seed).normal(size=(len(LABELS), len(classes)))
    logits = noise + skill * (LABELS[:, None] == classes)
    member = SimpleNamespace(
        job=SimpleNamespace(groups=one_each(classes)),
        trained=SimpleNamespace(scores=SimpleNamespace(logits=logits)),
    )
    return Voter(key=str(seed), logits=logits, seconds=1, operations=1, member=member)


def judged(skill, subjects=400):
    val = Validation(np.arange(400), LABELS, np.arange(400) // (400 // subjects))
    voters = [network((0, 1, 2, 3), 1.5, 0)]
    mixtures = fit_mixtures(voters, val)
    team = Team(val=val, voters=voters, mixtures=mixtures, reserves=[], cross_fitted=None)
    return Specialist.judged(network((1, 2), skill, 1), team)


def test_a_nodes_network_votes_only_if_it_surely_helps():
    good, useless = judged(3), judged(0)
    assert good.weight > 0 < good.gain
    assert useless.weight == useless.gain == 0


def test_one_persons_takes_of_two_actions_are_too_little_to_show_that():
    assert judged(3, subjects=1).weight == 0
