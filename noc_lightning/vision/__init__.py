"""Photos in; boxes, names and vectors out."""
