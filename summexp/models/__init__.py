"""GPT-2, T5 and the lead baseline: the only Keras code."""
