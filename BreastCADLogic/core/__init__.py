"""What every part shares: errors, limits, progress, options, features and scores."""

# glibc hands freed memory back to the system until it has seen a block this large freed. Without this
# untouched one, working arrays are paged in afresh each time, which costs a third of a fit's time.
bytes(16_000_000)
