from unittest import mock

import pytest

import fastcf
from fastcf.io.formats import delimited, sources
from fastcf.io.schema.role_names import DATA_TABLES


@pytest.fixture(scope="module", params=[delimited.MIN_TYPED_BYTES, 0], ids=["text", "typed"])
def read_contents(request, tmp_path_factory):
    """Return `fastcf.read` for tables that are text or bytes, on each path of the delimited parser."""
    directory = tmp_path_factory.mktemp("tables")

    def write_and_read(suffix="", **arguments):
        for table_name in arguments.keys() & DATA_TABLES:
            content = arguments[table_name]
            path = directory / f"{table_name}{suffix}"
            path.write_bytes(content.encode() if isinstance(content, str) else content)
            arguments[table_name] = path
        with mock.patch.object(delimited, "MIN_TYPED_BYTES", request.param):
            return fastcf.read(**arguments)

    return write_and_read


@pytest.fixture
def read_in_small_blocks(read_contents, monkeypatch):
    """Return `read_contents`, with a block size that splits even a small file."""
    monkeypatch.setattr(sources, "BLOCK_BYTES", 8)
    return read_contents
