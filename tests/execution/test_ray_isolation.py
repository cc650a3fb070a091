"""A Ray that rteach starts contacts only itself. No test here starts Ray or sends a packet.

Each test first shows, with a mock, that Ray would reach out without `isolated`.
"""

import re
from pathlib import Path
from unittest.mock import MagicMock, patch

import pytest
import ray
import requests
from ray._common.usage import usage_lib
from ray._private import services
from ray._private.accelerators.tpu import TPUAcceleratorManager
from ray._private.node import Node
from ray._private.resource_and_label_spec import ResourceAndLabelSpec

from rteach.execution.ray_isolation import isolated


class Started(BaseException):
    """Ray's own handlers let this through."""


def test_rays_source_names_metadata_addresses_only_where_we_know_of_them():
    root, address = Path(ray.__file__).parent, re.compile(r"169\.254\.169\.254|metadata\.google")
    naming = {
        file.relative_to(root).as_posix()
        for file in root.rglob("*.py")
        if address.search(file.read_text(encoding="utf-8"))
    }
    unused = {"_private/test_utils.py", "experimental/sandbox/config.py"}
    assert naming - unused == {"_common/usage/usage_lib.py", "_private/accelerators/tpu.py"}


def test_the_api_server_which_asks_the_clouds_is_never_started(tmp_path):
    with patch.object(requests, "get", side_effect=requests.ConnectionError) as get:
        usage_lib.get_cluster_config_to_report(str(tmp_path / "ray_bootstrap_config.yaml"))
    assert "169.254.169.254" in get.call_args.args[0]

    node = MagicMock(all_processes={}, temp_dir="", _logs_dir="", _session_dir="")
    node.get_log_file_names.return_value = None, None
    node._ray_params.configure_mock(dashboard_host="127.0.0.1", dashboard_port=None)
    with patch.object(services, "start_ray_process", side_effect=Started) as start:
        with pytest.raises(Started):
            Node.start_api_server(node, include_dashboard=False, raise_on_failure=True)
        assert "--modules-to-load=UsageStatsHead" in start.call_args.args[0]
        with isolated():
            Node.start_api_server(node, include_dashboard=False, raise_on_failure=True)
    assert start.call_count == 1


def test_a_machine_with_tpus_does_not_ask_for_their_type():
    def requests_made(resources):
        with (
            patch.object(TPUAcceleratorManager, "get_current_node_num_accelerators", lambda: 4),
            patch.object(requests, "get", side_effect=requests.ConnectionError) as get,
        ):
            ResourceAndLabelSpec(num_gpus=0, resources=resources).resolve(True, "127.0.0.1")
        return get.call_count

    assert requests_made({}) > 0
    with isolated() as options:
        assert requests_made(options["resources"]) == 0


def test_its_address_is_the_loopback_and_needs_no_name_server():
    with patch.object(services, "node_ip_address_from_perspective") as probe:
        with patch.object(services.ray_constants, "ENABLE_RAY_CLUSTER", True):
            services.get_node_ip_address()
        with isolated():
            assert services.get_node_ip_address() == "127.0.0.1"
    assert probe.call_count == 1
