"""The widgets. They hold no state of their own and compute nothing."""
