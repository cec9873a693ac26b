"""The steps of captioning in their order, the loop over batches, and the result."""
