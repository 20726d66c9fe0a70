"""The stored names of format 3."""

import json
import pickle
import pickletools
from dataclasses import field

import numpy as np
import pytest

import fastcf
from fastcf.serialization import archive, schema
from tests.helpers import samples
from tests.helpers.released_files import FIXTURE_DIRECTORY

# {record: [field, ...]}. Add to it when you add a record or a field, and never remove a name.
STORED_NAMES = json.loads((FIXTURE_DIRECTORY / "format_3_names.json").read_text("utf-8"))


class CountScorer(fastcf.Scorer):
    item_counts: np.ndarray = field(metadata={"stored_as": "counts"})
    offset: float = 0.5

    def score(self, query):
        return np.tile(self.item_counts + self.offset, (len(query), 1))


class CountModel(fastcf.Model):
    def learn(self, data):
        return CountScorer(data.positives().sum(axis=0), offset=1.0)


def test_every_stored_name_still_exists():
    classes = {schema.get_stored_name(record): record for record in schema.list_stored_classes()}
    assert len(classes) == len(schema.list_stored_classes())
    assert len(STORED_NAMES) > 30
    for name, field_names in STORED_NAMES.items():
        missing_names = set(field_names) - schema.get_fields_by_stored_name(classes[name]).keys()
        assert not missing_names, f"{name}: keep the old name in the field's 'stored_as' metadata"


def test_file_uses_stored_names_and_defaults_of_missing_fields(tmp_path):
    path = tmp_path / "model.npz"
    CountModel().fit(fastcf.Dataset(interactions=([1, 2, 2], [7, 7, 9]))).save(path)
    header, arrays = archive.read_archive(path)
    assert header["data"]["record"] == "encoded_tables"
    assert "scorer.counts" in arrays
    del header["scorer"]["fields"]["offset"]
    archive.write_archive(path, header, arrays)
    assert fastcf.load(path).score_pairs(1, [7, 9]).tolist() == [2.5, 1.5]


@pytest.mark.slow
@pytest.mark.parametrize("model_class", samples.ALL_MODELS)
def test_pickle_names_no_internal_module(model_class):
    unfitted_model = samples.build_fast_model(model_class, seed=4)
    for model in (unfitted_model, unfitted_model.unfitted().fit(samples.generate_dataset())):
        content = pickle.dumps(model)
        arguments = {argument for _, argument, _ in pickletools.genops(content)}
        strings = [argument for argument in arguments if isinstance(argument, str)]
        assert {string for string in strings if "fastcf" in string} == {"fastcf:_unpickle"}
        assert repr(pickle.loads(content)) == repr(model)
