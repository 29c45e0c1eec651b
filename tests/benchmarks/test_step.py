import pytest

from benchmarks.step import CASES, PAPER, TINY
from benchmarks.stgcn import PlainNetwork
from search_spaces.loader import load_spec


@pytest.mark.parametrize(("name", "timed"), [("paper", PAPER), ("tiny", TINY)])
def test_the_timed_sizes_are_the_presets(name, timed):
    size = load_spec("auto").network.sizes[name].model_dump(exclude={"batch_size"})
    assert all(
        getattr(timed, key) == (tuple(value) if isinstance(value, list) else value)
        for key, value in size.items()
    )


def test_the_plain_peer_is_as_large_as_st_gcn():
    network = PlainNetwork(CASES["paper"].skeleton, PAPER, 60)
    assert sum(p.numel() for p in network.parameters()) == pytest.approx(3.1e6, rel=0.02)
