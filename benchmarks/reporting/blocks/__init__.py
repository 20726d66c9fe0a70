"""The generated blocks of the README and the manual, with one module for each suite."""

from collections.abc import Mapping

from benchmarks.reporting.blocks import core, laptops, lists, other_suites, serving, summary
from benchmarks.reporting.results import SuiteResults

# Each of these functions takes the results of all suites.
SUMMARY_BLOCKS = {
    "headline": summary.render_headline,
    "suites": summary.render_suites,
    "missed_goals": summary.render_missed_goals,
    "instruction_sets": summary.render_instruction_sets,
}
# Each of these functions takes the results of the named suite.
SUITE_BLOCKS = {
    "rating_fits": ("core", core.render_rating_fits),
    "frontier_settings": ("core", core.render_frontier_settings),
    "cfui": ("core", core.render_cfui),
    "other_calls": ("core", core.render_other_calls),
    "calls_against_implicit": ("core", core.render_calls_against_implicit),
    "startup_and_memory": ("core", core.render_startup_and_memory),
    "ratings_100m": ("core", core.render_ratings_100m),
    "scaling": ("core", core.render_scaling),
    "hardware_limits": ("core", core.render_hardware_limits),
    "interfaces": ("core", core.render_interfaces),
    "rating_error": ("core", core.render_rating_error),
    "precision": ("core", core.render_precision),
    "cluster_sweeps": ("core", core.render_cluster_sweeps),
    "list_accuracy": ("lists", lists.render_accuracy),
    "list_speed": ("lists", lists.render_speed),
    "tag_suggestions": ("serving", serving.render_tag_suggestions),
    "diversity": ("serving", serving.render_diversity),
    "updates": ("serving", serving.render_updates),
    "cold_items": ("serving", serving.render_cold_items),
    "service": ("serving", serving.render_service),
    "first_fits": ("laptops", laptops.render_first_fits),
    "thread_scaling": ("laptops", laptops.render_thread_scaling),
    "high_ranks": ("laptops", laptops.render_high_ranks),
    "rating_timestamps": ("laptops", laptops.render_rating_timestamps),
    "event_logs": ("logs", other_suites.render_event_logs),
    "papers": ("papers", other_suites.render_papers),
    "shapes": ("shapes", other_suites.render_shapes),
}


def render_block(name: str, results: Mapping[str, SuiteResults]) -> str:
    """Return the Markdown of the block `name`, given the results of all suites."""
    if name in SUMMARY_BLOCKS:
        return SUMMARY_BLOCKS[name](results)
    suite, render = SUITE_BLOCKS[name]
    return render(results[suite])
