"""The service of docs/service.md, on loopback."""

import json

import pytest

import fastcf
from benchmarks import service


def request_top_3(client):
    return json.loads(client.send_request("GET", "/users/1/items?n=3").body)


@pytest.mark.slow
def test_service_recommends_updates_and_reloads_under_load(tmp_path):
    data = fastcf.synthetic(300, 200, 6000)
    first_model = fastcf.TagBlend(rank=4, sweeps=4, seed=0).fit(data)
    second_model = fastcf.TagBlend(rank=4, sweeps=4, seed=1).fit(data)
    model_path = tmp_path / "model.npz"
    first_model.save(model_path)
    with service.run_service(tmp_path) as port, service.Client(port) as client:
        assert request_top_3(client) == first_model.recommend(1, 3).to_records()

        top_item = request_top_3(client)[0]["item"]
        assert client.send_request("POST", "/events", [{"user": 1, "item": top_item}]).status == 200
        updated_items = [row["item"] for row in request_top_3(client)]
        assert len(updated_items) == 3
        assert top_item not in updated_items
        assert client.send_request("POST", "/events", []).status == 400

        load = service.run_load(port, data.user_ids, data.item_ids, event_count=40)
        assert load.failure_count == 0
        assert len(load.recommend_seconds) > 40

        expected = second_model.recommend(1, 3).to_records()
        second_model.save(model_path)
        assert client.send_request("POST", "/reload").status == 200
        assert request_top_3(client) == expected

        model_path.write_bytes(b"corrupt")
        assert client.send_request("POST", "/reload").status == 400
        assert request_top_3(client) == expected
