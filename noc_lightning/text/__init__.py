"""Words: tokens, vocabularies, vectors, object names and their grammar."""
