"""The Dataset and its components: vocabularies, events, taggings, times, splits and holdouts."""
