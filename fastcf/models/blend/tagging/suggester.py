"""The fitted state of tag suggestions."""

from scipy import sparse

from fastcf.data.taggings import Taggings
from fastcf.kernels.ranking.selection import Selection
from fastcf.kernels.runtime.layout import Csr, Ints
from fastcf.models.blend.ranking.base import CANDIDATES_PER_RESULT, Ranker
from fastcf.models.blend.tagging.features import TagFeatureSet
from fastcf.models.blend.tagging.posts import Posts
from fastcf.scoring.query import VocabularySizes
from fastcf.utils.records import Record
from fastcf.utils.validation import validate_type


class TagSuggester(Record, stored_as="tag_suggester"):
    feature_set: TagFeatureSet
    ranker: Ranker

    def encode_posts(self, taggings: Taggings, user_count: int) -> Posts:
        """Encode the taggings of `user_count` users. Row `user_count` is an unknown user's."""
        return Posts.from_taggings(taggings, user_count, self.feature_set.settings)

    def select_top_tags(
        self,
        selection: Selection,
        posts: Posts,
        users: Ints,
        item_tag_counts: sparse.csr_array,
        selected_tags: Csr,
    ) -> None:
        """Fill `selection` with each post's best tags; see `TagFeatureSet.compute_candidates`."""
        min_count = self.feature_set.settings.candidate_count
        candidate_count = max(min_count, CANDIDATES_PER_RESULT * selection.items.shape[1])
        candidate_count = min(candidate_count, item_tag_counts.shape[1])
        inputs = self.feature_set.compute_candidates(
            selection, posts, users, item_tag_counts, selected_tags, candidate_count
        )
        self.ranker.select_top_n(inputs, selection)

    def validate_fields(self, sizes: VocabularySizes) -> None:
        validate_type("feature_set", self.feature_set, TagFeatureSet)
        self.feature_set.validate_fields(sizes)
        self.ranker.validate_fields(self.feature_set.columns)
