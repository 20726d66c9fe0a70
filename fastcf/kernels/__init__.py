"""Numba kernels: functions from arrays to arrays. They do not validate their arguments.

Conventions of the signatures and docstrings in this package:

- Arrays are C-contiguous. A docstring gives the shape and then the dtype; "int" is any integer
  dtype. An argument that a kernel writes is marked "output", or "updated" if it is also read.
- A `Csr` is the tuple (indptr, indices, values), of int32, int32 and float32. Its documented shape
  is that of the matrix.
- `PackedRows` is a view of a padded float32 matrix with one element per row: see
  `layout.view_packed_rows`. Its documented shape is that of the matrix.
- A `ParallelKernel` processes one chunk of a job, and receives the chunk's index as `chunk`. If it
  takes `boundaries`, of shape (chunk_count + 1,) and dtype int64, that chunk is the range
  `boundaries[chunk]:boundaries[chunk + 1]`.
- `np.uint64(index)` removes Numba's wraparound check for negative indices. Both operands of a sum
  must then be unsigned, since Numba types uint64 + int64 as a signed value.
- `np.int64(value)` before a call to a helper keeps that helper to one compiled signature.
"""
