"""Full-batch gradient descent with momentum, a diagonal preconditioner and an adaptive step size."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from fastcf.kernels.runtime.layout import Floats

INITIAL_STEP_SIZE = 0.5
MIN_STEP_SIZE = 1e-9


def run_gradient_descent(
    value_and_grad: Callable[..., tuple[Any, ...]],
    parameters: list[Floats],
    curvatures: list[Floats],
    momentum: float,
    step_growth_rate: float,
) -> Iterator[tuple[float, list[Floats]]]:
    """Minimize an objective until the step size falls to MIN_STEP_SIZE.

    A step that does not decrease the objective is rejected, halves the step size and resets the
    velocity.

    Args:
        value_and_grad: maps the parameter matrices to the objective and a gradient for each.
        parameters: the initial matrices, each of shape (row_count, rank).
        curvatures: for each matrix, shape (row_count,). A row's gradient is divided by its
            curvature, because the rows' degrees span orders of magnitude.
        momentum: the fraction of the velocity that is retained in each step.
        step_growth_rate: the relative increase of the step size after an accepted step.

    Yields:
        The objective and the parameters after each accepted step.
    """
    preconditioners = [
        (1 / np.maximum(curvature, 1e-9)).astype(np.float32)[:, None] for curvature in curvatures
    ]
    value, *gradients = value_and_grad(*parameters)
    velocities = [np.zeros_like(matrix) for matrix in parameters]
    step_size = INITIAL_STEP_SIZE
    while step_size > MIN_STEP_SIZE:
        for velocity, gradient, preconditioner in zip(
            velocities, gradients, preconditioners, strict=True
        ):
            velocity *= momentum
            velocity -= gradient * (step_size * preconditioner)
        candidate = [
            matrix + velocity for matrix, velocity in zip(parameters, velocities, strict=True)
        ]
        candidate_value, *candidate_gradients = value_and_grad(*candidate)
        if candidate_value < value:
            parameters = candidate
            value = candidate_value
            gradients = candidate_gradients
            step_size *= 1 + step_growth_rate
            yield value, parameters
        else:
            velocities = [np.zeros_like(matrix) for matrix in parameters]
            step_size /= 2
