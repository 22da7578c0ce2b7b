"""ROC curves, intervals, tests and agreement, on plain arrays."""
