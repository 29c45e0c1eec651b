import os
from unittest import mock

import requests
from ray._common.usage import usage_lib

from treesearch.cluster.embedded import head_variables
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
