"""`explain` and `top_tags`."""

import pytest

import fastcf
from fastcf import Dataset
from fastcf.scoring.embeddings import Embeddings
from tests.helpers.samples import build_fast_model
from tests.helpers.serving import DATA, RATINGS, for_every_built_in_model

pytestmark = [pytest.mark.kernels, for_every_built_in_model]
MODELS_WITH_TAG_ATTRIBUTIONS = {"TagRec", "BayesianTagRec", "TSA", "CFUI", "TopicBased"}
MODELS_WITHOUT_ITEM_ATTRIBUTIONS = {"ItemMean", "Popular", "TopicBased"}


def sum_weights(reasons):
    return sum(reason.weight for reason in reasons)


def assert_rating_attributions(model, explanation):
    """The item weights sum to the shift of the score from its value under the user's prior."""
    scorer = model.scorer_
    item = DATA.items.encode_ids(explanation.item)[0]
    query = fastcf.Query.of(DATA).take(DATA.users.encode_ids(explanation.user))
    prior = Embeddings.from_matrix(scorer._compute_user_prior_means(query))
    posterior = scorer.encode_users(query)
    shift = (posterior.factors - prior.factors) @ scorer.items.factors[item]
    shift += (posterior.bias - prior.bias) * scorer.has_user_bias
    dot_product = scorer.user_vectors[query.users[0]] @ scorer.item_vectors[item]
    total = sum_weights(explanation.items)
    assert total == pytest.approx(scorer._compute_link_slope(dot_product) * shift[0], abs=1e-3)
    assert abs(total) > 0.01 or isinstance(model, fastcf.ItemMean)
    if isinstance(model, fastcf.Biases | fastcf.UserMean):
        unknown_user_score = model.predict(-1, explanation.item)[0]
        assert total == pytest.approx(explanation.score - unknown_user_score, abs=0.01)


def assert_topic_attributions(model, explanation):
    """The weights sum to p(item | user). The score of CFUI is a rank instead of that."""
    probabilities = model.item_given_tag_ @ model.tag_given_user([explanation.user])[0]
    probability = probabilities[DATA.item_ids == explanation.item][0]
    assert sum_weights(explanation.tags) == pytest.approx(probability, rel=1e-4)
    assert sum_weights(explanation.items) == pytest.approx(probability, rel=0.05)
    expected_score = 2 if isinstance(model, fastcf.CFUI) else probability
    assert explanation.score == pytest.approx(expected_score, rel=1e-4)


def test_explain_weights_sum_to_the_score(converged_model):
    model = converged_model
    top_result = model.recommend(3, n=1)
    explanation = model.explain(3, top_result.item[0], n=1000)
    assert explanation.score == pytest.approx(top_result.score[0])
    assert {reason.id for reason in explanation.items} <= set(RATINGS.item[RATINGS.user == 3])
    item_total = sum_weights(explanation.items)
    if isinstance(model, fastcf.RatingModel):
        assert_rating_attributions(model, explanation)
    elif isinstance(model, fastcf.Fusion):  # the user-based term has no attributions
        item_based_model = model.unfitted().set_params(mix=0).fit(DATA)
        item_based_score = item_based_model.explain(3, explanation.item).score
        assert item_total == pytest.approx((1 - model.mix) * item_based_score, rel=1e-4)
    elif isinstance(model, fastcf.TagBlend):
        assert sum_weights(explanation.signals) == pytest.approx(explanation.score, rel=1e-4)
    elif isinstance(model.scorer_, fastcf.LinearScorer):
        total = item_total + sum_weights(explanation.tags)
        assert total == pytest.approx(explanation.score, rel=1e-4)
    elif isinstance(model, fastcf.TSA):
        assert_topic_attributions(model, explanation)
    elif isinstance(model, fastcf.PLSA | fastcf.TagALS):
        assert item_total == pytest.approx(explanation.score, rel=0.05)
    else:
        assert item_total == pytest.approx(0)
    assert explanation.tags or type(model).__name__ not in MODELS_WITH_TAG_ATTRIBUTIONS
    assert explanation.items or type(model).__name__ in MODELS_WITHOUT_ITEM_ATTRIBUTIONS
    assert not model.explain(-1, top_result.item[0]).items


@pytest.mark.slow
def test_top_tags_returns_names_and_fractions(model_class):
    item_tags = [1, 1, 1, 2], [7, 7, 8, 8]
    data = Dataset(([1, 2], [1, 2], [5, 1]), item_tags=item_tags, tag_names={7: "Jazz"})
    model = build_fast_model(model_class).fit(data)
    expected = [(7, "Jazz", pytest.approx(2 / 3)), (8, "8", pytest.approx(1 / 3))]
    assert model.top_tags(item=1) == expected
    assert model.top_tags(user=1) == expected
    assert model.recommend(2, tags="jazz").item.tolist() == [1]
