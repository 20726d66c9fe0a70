"""The benchmark suites. Each has one results file, which holds the measurements of one machine."""

# The prefixes of each suite's benchmark names, which are pytest node ids relative to this directory.
SUITES = {
    "core": ("core",),
    "lists": ("test_lists.py",),
    "serving": ("test_serving.py",),
    "laptops": ("test_laptops.py",),
    "papers": ("test_papers.py",),
    "shapes": ("test_shapes.py",),
    "logs": ("test_logs.py",),
    # A subset of "core", to be run on a machine with AVX-512.
    "avx512": (
        "core/test_tagrec.py::test_fit_against_libmf",
        "core/test_tagrec.py::test_time_to_equal_error_against_libmf",
        "core/test_tagrec.py::test_objective_against_reference_loop",
    ),
}
# The suites that together contain every benchmark once.
DISJOINT_SUITES = tuple(name for name in SUITES if name != "avx512")
