"""Compiles every model's kernels, so that a call that is timed once includes no compilation."""

from fastcf.cli import main
from fastcf.models.registry import get_built_in_models

if __name__ == "__main__":
    model_options = [f"--model={name}" for name in get_built_in_models()]
    main(["compile", *model_options], standalone_mode=False)
    main(["compile", "--model=bayesiantagrec", "--rank=128"])
