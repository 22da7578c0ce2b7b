"""The child process in which the Slicer module does its long work.

Opening, analysing and exporting a case need only the packages that Slicer bundles.
"""
