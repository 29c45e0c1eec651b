"""The store on a file system that behaves as NFS does."""

import errno

import numpy as np
import pytest

from treesearch.cluster import network_store
from treesearch.cluster.network_store import NetworkStore
from treesearch.search.transfer import as_trained
from treesearch.workspace.storage import Storage

NETWORK = as_trained({"head.weight": np.ones(3)}, ())


class Troubled(Storage):
    """Each of the next reads gives one of `troubles`: an error, or None for a hidden file."""

    troubles = ()

    def read(self, path):
        if not self.troubles:
            return super().read(path)
        trouble, *self.troubles = self.troubles
        if trouble:
            raise trouble
        return None


@pytest.fixture
def store(tmp_path, monkeypatch):
    monkeypatch.setattr(network_store.time, "sleep", lambda _: None)
    return NetworkStore(Troubled(str(tmp_path)), "checkpoints", shared=True)


def test_a_network_that_is_hidden_for_a_while_is_awaited(store):
    store.hand_in("job", NETWORK)
    store.files.troubles = [None] * 60
    assert store.collect("job", expected=True).key == NETWORK.key
    store.files.troubles = [None] * 60
    assert store.await_network(NETWORK.key).key == NETWORK.key


def test_a_stale_handle_is_tried_again_and_a_refusal_is_not(store):
    store.put(NETWORK)
    store.files.troubles = [OSError(errno.ESTALE, "Stale file handle")] * 3
    assert store.load(NETWORK.key).key == NETWORK.key
    store.files.troubles = [PermissionError(errno.EACCES, "Permission denied")]
    with pytest.raises(PermissionError):
        store.load(NETWORK.key)
