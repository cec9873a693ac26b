"""P2C, Paraphrasing-to-Captioning (Yang et al., 2022)."""
