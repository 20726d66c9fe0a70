"""TagRec: the default model, fitted by SGD, and the model exactly as its paper defines it."""
