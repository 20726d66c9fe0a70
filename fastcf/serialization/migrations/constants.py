"""The tuned constants that formats 1 and 2 did not store, as the fields that now hold them.

These are the values of the releases that wrote those formats. Never retune them.
"""

from typing import Any

from fastcf.data.confidence import ConfidenceSettings
from fastcf.scoring.cold_start.settings import ColdStartSettings
from fastcf.scoring.recent_popularity import RecentWindowSettings
from fastcf.scoring.settings import QuerySettings

SCORER_FIELDS: dict[str, Any] = {
    "query_settings": QuerySettings(
        confidence=ConfidenceSettings(exponent=0.3, max_log2_confidence=1.0),
        recent_window=RecentWindowSettings(
            window_sizes=(64, 256, 1024, 4096, 16_384, 65_536),
            validation_top_n=10,
            block_count=8,
            block_fraction=0.005,
            block_size_range=(25, 2000),
            min_hit_ratio=1.5,
            min_z_score=3.0,
        ),
        min_document_frequency=2,
        min_relative_tag_count=0.1,
        max_row_length=100_000,
    )
}
FUSED_SCORER_FIELDS: dict[str, Any] = {
    "cold_start_settings": ColdStartSettings(
        neighbor_count=20,
        max_sampled_users=256,
        similarity_power=3.0,
        popularity_smoothing=1.0,
        popularity_power=0.4,
        score_gain=1.2,
        candidate_count=200,
    )
}
RATING_SCORER_FIELDS: dict[str, Any] = {"noise_fraction": 0.19, "inverse_link_margin": 0.08}
MIXTURE_SCORER_FIELDS: dict[str, Any] = {"fold_in_iterations": 15}
