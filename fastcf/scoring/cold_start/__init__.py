"""Cold start: scoring the items and users for which a fit had no feedback.

A cold item's state depends only on the fit and on the item's own rows, never on another cold
item. So the result of `fold_in` does not depend on how the rows are batched.
"""
