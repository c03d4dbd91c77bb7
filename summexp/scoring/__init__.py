"""ROUGE, descriptive metrics and significance."""
