"""What the LightningModules share: checkpoints, evaluation and export."""
