"""Images with their geometry, and the readers and writers of their files."""
