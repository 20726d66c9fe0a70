"""Adapters for the baseline libraries. A benchmark that needs an absent library is skipped."""

# Every library, and fastcf, gets this number of threads.
THREAD_COUNT = 2
# The rank of every factorization, unless a benchmark names another.
DEFAULT_RANK = 20
