"""How the results of a round return to the client, on a cluster in this process."""

import operator

import distributed
import pytest

from fastcf.distributed.shards import DaskShards, get_worker_addresses, scatter_values

pytestmark = pytest.mark.slow


def create_worker(shard_value, shard_index):
    return shard_value


@pytest.mark.parametrize(("direct_to_workers", "is_direct"), [(None, False), (True, True)])
def test_call_workers_connects_to_workers_only_if_the_client_opts_in(
    direct_to_workers, is_direct, monkeypatch
):
    options = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(n_workers=2, processes=False, **options) as cluster,
        distributed.Client(cluster, direct_to_workers=direct_to_workers) as client,
    ):
        connect = client.rpc.connect
        blocked_addresses = []

        async def connect_to_scheduler_only(address, *args, **kwargs):
            if address != client.scheduler.address:
                blocked_addresses.append(address)
                raise OSError(f"timed out connecting to {address}")
            return await connect(address, *args, **kwargs)

        monkeypatch.setattr(client.rpc, "connect", connect_to_scheduler_only)
        futures = scatter_values(client, get_worker_addresses(client), [10, 20])
        with DaskShards(client, futures) as shards:
            shards.start_workers(create_worker)
            assert shards.call_workers(operator.add, 1) == [11, 21]
        assert bool(blocked_addresses) == is_direct
