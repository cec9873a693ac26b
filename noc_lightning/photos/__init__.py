"""Finding photos in folders, decoding them, and matching the rows of a table with them."""
