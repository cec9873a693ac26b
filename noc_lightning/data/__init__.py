"""Annotation files -> records -> feature store -> batches."""
