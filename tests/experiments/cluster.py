"""Runs a command beside a Ray cluster of its own, in a network namespace that has only loopback.

`ADDRESS` in the command stands for the cluster's. Run as `unshare -rn python -m tests.experiments.cluster COMMAND...`.
"""

import os
import subprocess
import sys
import tempfile
from unittest.mock import patch


def main():
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    # The second keeps Ray to loopback, so that it does not look for its own address by way of a public one.
    os.environ |= {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
    import ray
    from ray._private.node import Node

    # Even with the dashboard and the statistics off, their process would ask the clouds' metadata addresses.
    with tempfile.TemporaryDirectory(dir="/tmp") as folder, patch.object(Node, "start_api_server"):
        # Ray makes itself a token in the home folder.
        os.environ["HOME"] = folder
        sizes = {"num_cpus": 2, "num_gpus": 0, "object_store_memory": 80 * 2**20}
        cluster = ray.init("local", include_dashboard=False, log_to_driver=False, _temp_dir=folder, **sizes)
        try:
            address = cluster.address_info["gcs_address"]
            assert address.startswith("127."), address
            return subprocess.run([address if word == "ADDRESS" else word for word in sys.argv[1:]]).returncode
        finally:
            ray.shutdown()


if __name__ == "__main__":
    sys.exit(main())
