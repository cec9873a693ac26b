"""Reading, writing and fetching files, whatever they hold."""
