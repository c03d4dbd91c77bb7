"""Making a dataset with a teacher model."""
