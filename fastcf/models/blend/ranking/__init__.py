"""The rankers, and their training examples. Items and tag suggestions share them."""
