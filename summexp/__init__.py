"""Build a summarization dataset, fine-tune small models on it and compare them."""
