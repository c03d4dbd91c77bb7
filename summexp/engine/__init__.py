"""How a model computes: one transformer block, attention, the loss, training and decoding."""
