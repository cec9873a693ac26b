"""Frozen pretrained networks, their devices and their precision."""
