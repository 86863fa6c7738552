"""The tree and the stacking scheme of the second paper."""
