"""CFUI's workset weights, as fractions of epsilon: equation 3, its cap of 1, and the final order.

`workset` is (user_count, workset_size) int32 items, padded with -1. `fractions` and `probabilities`,
which holds p(i|u), are float32 of the same shape.
"""

from fastcf.kernels.runtime.jit import jit_helper
from fastcf.kernels.runtime.launch import ParallelKernel, split_evenly
from fastcf.kernels.runtime.layout import Floats, Ints


def reweight_workset(
    workset: Ints, fractions: Floats, probabilities: Floats, list_length: int, eta: float
) -> None:
    """Move `fractions` towards `probabilities` by the step size `eta`, in place.

    Each user's fractions sum to `min(list_length, item count)`, before and after.
    """
    boundaries = split_evenly(len(workset), 256)
    _reweight_workset(
        len(boundaries) - 1,
        workset.size,
        boundaries,
        workset,
        fractions,
        probabilities,
        list_length,
        float(eta),
    )


def sort_workset(workset: Ints, fractions: Floats, probabilities: Floats) -> None:
    """Sort the rows of all three arrays in place, by (-fraction, -probability, item)."""
    boundaries = split_evenly(len(workset), 256)
    _sort_workset(len(boundaries) - 1, workset.size, boundaries, workset, fractions, probabilities)


@jit_helper
def _count_items(items: Ints) -> int:
    """Return the length of `items` without its trailing padding."""
    count = len(items)
    while count and items[count - 1] < 0:
        count -= 1
    return count


@jit_helper
def _redistribute_excess(fractions: Floats) -> None:
    """Cap the 1-D `fractions` at 1, and divide the excess evenly among those below 1."""
    while True:
        excess = 0.0
        uncapped_count = 0
        for position in range(len(fractions)):
            excess += max(0, fractions[position] - 1)
            uncapped_count += int(fractions[position] < 1)
        if not excess > 0:
            return
        for position in range(len(fractions)):
            fraction = fractions[position]
            fractions[position] = fraction + excess / uncapped_count if fraction < 1 else 1


@ParallelKernel
def _reweight_workset(
    chunk: int,
    boundaries: Ints,
    workset: Ints,
    fractions: Floats,
    probabilities: Floats,
    list_length: int,
    eta: float,
) -> None:
    """Run `reweight_workset` on a chunk of users. `fractions` is updated."""
    for user in range(boundaries[chunk], boundaries[chunk + 1]):
        item_count = _count_items(workset[user])
        total = 0.0
        for position in range(item_count):
            total += probabilities[user, position]
        if total > 0 and item_count > list_length:  # with fewer items, all fractions stay at 1
            gain = eta * list_length / total
            for position in range(item_count):
                retained = (1 - eta) * fractions[user, position]
                fractions[user, position] = retained + gain * probabilities[user, position]
            _redistribute_excess(fractions[user, :item_count])


@ParallelKernel
def _sort_workset(
    chunk: int, boundaries: Ints, workset: Ints, all_fractions: Floats, all_probabilities: Floats
) -> None:
    """Run `sort_workset` on a chunk of users, by insertion sort, since rows are nearly sorted."""
    for user in range(boundaries[chunk], boundaries[chunk + 1]):
        items = workset[user]
        fractions = all_fractions[user]
        probabilities = all_probabilities[user]
        for unsorted in range(1, _count_items(items)):
            fraction = fractions[unsorted]
            probability = probabilities[unsorted]
            item = items[unsorted]
            key = (fraction, probability, -item)
            index = unsorted
            while (
                index and (fractions[index - 1], probabilities[index - 1], -items[index - 1]) < key
            ):
                fractions[index] = fractions[index - 1]
                probabilities[index] = probabilities[index - 1]
                items[index] = items[index - 1]
                index -= 1
            fractions[index] = fraction
            probabilities[index] = probability
            items[index] = item
