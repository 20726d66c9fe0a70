import pytest
from hypothesis import settings

from fastcf.kernels.runtime import launch

settings.register_profile("quick", max_examples=40, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


@pytest.fixture
def always_parallel(monkeypatch):
    """Makes small inputs use the kernels, and the thread pool, as large inputs do."""
    monkeypatch.setattr(launch, "MIN_PARALLEL_WORK", 0)
    monkeypatch.setattr(launch, "MIN_KERNEL_SIZE", 0)
