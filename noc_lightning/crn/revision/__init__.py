"""CRN's stages II to IV, as rules. Nothing here is trained."""
