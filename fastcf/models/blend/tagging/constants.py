"""The tuned constants of tag suggestions, chosen on users' latest training posts.

`python -m benchmarks.sensitivity tags` shows the effect of halving or doubling each one.
"""

# The minimum number of candidate tags for a post.
CANDIDATE_COUNT = 64
# The number of most used tags that are considered for every post.
POPULAR_CANDIDATE_COUNT = 16
# The retrieval score of the most used tag, where a product's top tag scores about 1.
POPULARITY_PRIOR_WEIGHT = 0.1

# The number of a user's latest taggings that the profiles include.
MAX_TAGGING_COUNT = 1000
# The number of a user's latest posts whose items are compared with the requested item.
COMPARED_POST_COUNT = 64
# In the LAST and RECENT profiles, a post weighs decay ** (number of later posts).
LAST_DECAY = 0.5
RECENT_DECAY = 0.9
# In the ACTIVATION profile, a post weighs its age in seconds to this power, as in base-level
# learning (Kowald et al. 2014).
AGE_EXPONENT = -0.5
# An item's tag is dropped if its count is below this fraction of the item's largest count.
MIN_RELATIVE_TAG_COUNT = 0.02
# The co-occurring tags that each tag keeps.
NEIGHBOR_COUNT = 40

# The ranker is trained on up to HOLDOUT_POST_COUNT posts of each of up to MAX_HOLDOUT_USER_COUNT users.
MAX_HOLDOUT_USER_COUNT = 2000
HOLDOUT_POST_COUNT = 6
# In this fraction of those posts, about half of the tags are treated as already selected.
PARTIAL_POST_FRACTION = 0.25
# In this fraction, the item is treated as cold, with no tags.
COLD_ITEM_FRACTION = 0.1
