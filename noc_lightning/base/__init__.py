"""What both methods share: the checkpoint format, training settings, evaluation and result files."""
