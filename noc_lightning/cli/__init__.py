"""The `lightning` command."""
