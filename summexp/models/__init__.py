"""What a model is: families, checkpoints, tokenizing and baselines. Nothing here imports TensorFlow."""
