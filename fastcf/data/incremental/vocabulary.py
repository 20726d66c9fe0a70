"""A fitted vocabulary, extended with the ids that `fold_in` added."""

from typing import Self

import numpy as np

from fastcf.data.vocabulary import BaseVocabulary, Vocabulary
from fastcf.kernels.runtime.layout import Array, Ints
from fastcf.utils.caching import cached_property


class ExtendedVocabulary(BaseVocabulary):
    """The fitted ids and then the added ids, sorted, so that codes do not depend on the batches.

    Adding an id can therefore change the codes of other added ids. State that outlives an update
    uses *keys*, which are assigned in insertion order and never change. A fitted id's key equals
    its code.

    Args:
        fitted: the vocabulary of the fit.
        added_ids: (added_count,) sorted, and disjoint from `fitted`.
        added_keys: (added_count,) the key of each added id.
    """

    def __init__(
        self, fitted: Vocabulary, added_ids: Array | None = None, added_keys: Ints | None = None
    ) -> None:
        self.entity_type = fitted.entity_type
        self.fitted = fitted
        self.added_ids = fitted.values[:0] if added_ids is None else added_ids
        self._added_keys = np.empty(0, np.int32) if added_keys is None else added_keys
        self._fitted_count = len(fitted)

    def __len__(self) -> int:
        return self._fitted_count + len(self.added_ids)

    @cached_property
    def values(self) -> Array:  # type: ignore[override]
        if not self._fitted_count:
            return self.added_ids
        if not len(self.added_ids):
            return self.fitted.values
        return np.concatenate([self.fitted.values, self.added_ids])

    @property
    def sample_ids(self) -> Array:
        return self.fitted.sample_ids if self._fitted_count else self.added_ids[:1]

    def get_codes(self, values: Array) -> Ints:
        codes = self.fitted.get_codes(values)
        if not len(self.added_ids):
            return codes
        unfitted_rows = np.flatnonzero(codes < 0)
        if len(unfitted_rows):
            self.validate_id_type(values)
            unfitted_ids = values[unfitted_rows]
            # Searching all but the last id keeps every index in bounds.
            indices = self.added_ids[:-1].searchsorted(unfitted_ids)
            is_match = self.added_ids[indices] == unfitted_ids
            codes[unfitted_rows] = np.where(is_match, self._fitted_count + indices, -1)
        return codes

    def add_ids(self, values: Array) -> tuple[Self, Ints]:
        """Return a vocabulary that also contains the ids `values`, and the key of each."""
        codes = self.get_codes(values)
        if codes.min(initial=0) >= 0:
            return self, self.convert_codes_to_keys(codes)
        new_ids = np.unique(values[codes < 0])
        new_keys = np.arange(len(self), len(self) + len(new_ids))
        # If no id has been added, the empty array takes the dtype of the new ones.
        added_ids = self.added_ids if len(self.added_ids) else new_ids[:0]
        indices = added_ids.searchsorted(new_ids)
        vocabulary = type(self)(
            self.fitted,
            np.insert(added_ids, indices, new_ids),
            np.insert(self._added_keys, indices, new_keys),
        )
        return vocabulary, vocabulary.convert_codes_to_keys(vocabulary.get_codes(values))

    def to_vocabulary(self) -> Vocabulary:
        """Return all the ids as one `Vocabulary` with the same codes."""
        return Vocabulary(self.entity_type, self.values)

    def convert_codes_to_keys(self, codes: Ints) -> Ints:
        """Return the key of each of the (count,) `codes`."""
        return self._remap_added(codes, self._added_keys)

    def convert_keys_to_codes(self, keys: Ints) -> Ints:
        """Return the current code of each of the (count,) `keys`."""
        return self._remap_added(keys, self._added_codes)

    def _remap_added(self, indices: Ints, mapping: Ints) -> Ints:
        """Replace the `indices` past the fitted ids through the (added_count,) `mapping`."""
        if not len(mapping):
            return indices
        mapped_indices = mapping.take(indices - self._fitted_count, mode="clip")
        return np.where(indices < self._fitted_count, indices, mapped_indices)

    @cached_property
    def _added_codes(self) -> Ints:
        """(added_count,) the codes of the added ids in the order of their keys."""
        codes = np.empty_like(self._added_keys)
        sorted_codes = np.arange(self._fitted_count, len(self), dtype=np.int32)
        codes[self._added_keys - self._fitted_count] = sorted_codes
        return codes
