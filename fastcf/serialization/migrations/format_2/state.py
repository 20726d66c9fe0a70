"""The format 2 records of the serving state."""

from fastcf.distributed.state import ClusterState
from fastcf.scoring.query import VocabularySizes
from fastcf.serialization.migrations.format_2.record_migration import RecordMigration
from fastcf.serving.state.removal import RemovedIds

MIGRATIONS = {
    "RemoteRows": RecordMigration(
        ClusterState, {"users": "remote_user_mask", "counts": "item_counts"}
    ),
    "Removed": RecordMigration(RemovedIds),
    "Sizes": RecordMigration(VocabularySizes),  # a user-defined scorer may store `query.sizes`
}
