"""The directories that the benchmarks read and write."""

from pathlib import Path

REPOSITORY_ROOT = Path(__file__).resolve().parents[1]
SUITES_DIRECTORY = REPOSITORY_ROOT / "benchmarks/suites"
# The results that the manual shows. They are under version control.
PUBLISHED_DIRECTORY = REPOSITORY_ROOT / "benchmarks/results"
# The results of local runs. Git ignores them.
RUN_DIRECTORY = REPOSITORY_ROOT / "results"
SHORT_RUN_DIRECTORY = RUN_DIRECTORY / "short"
