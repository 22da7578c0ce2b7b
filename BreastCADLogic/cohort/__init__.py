"""From a sheet of cases to a feature table."""
