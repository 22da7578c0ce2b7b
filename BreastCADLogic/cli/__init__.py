"""The breastcad command: a thin layer over the library's jobs."""
