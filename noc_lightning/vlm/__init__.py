"""Tuning a pretrained captioner with P2C's objectives."""
