import os
from unittest import mock

import pytest
import requests
from ray._common.usage import usage_lib

from treesearch.cluster.embedded import head_variables, running_ray
from treesearch.errors import UserError
from treesearch.workspace.environment import variables


def metadata_requests():
    """How often a head would ask where it runs, as Ray's usage module does at start."""
    with mock.patch("requests.get", side_effect=requests.ConnectionError) as get:
        usage_lib.get_cluster_config_to_report(os.path.expanduser("~/ray_bootstrap_config.yaml"))  # noqa: PTH111
    return get.call_count


def test_our_head_asks_no_metadata_address_where_a_bare_one_would(tmp_path):
    with variables({"HOME": str(tmp_path)}):
        assert metadata_requests() > 0
    with variables(head_variables(tmp_path)):
        assert metadata_requests() == 0


def test_a_ray_that_is_too_slow_to_start_is_tried_again_and_then_explained():
    late = Exception("The current node timed out during startup.")
    with mock.patch("ray.init", side_effect=[late, None]) as init, running_ray():
        assert init.call_count == 2
    with (
        mock.patch("ray.init", side_effect=late),
        pytest.raises(UserError, match=r"timed out.*less busy"),
        running_ray(),
    ):
        pass
