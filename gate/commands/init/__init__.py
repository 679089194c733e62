"""`split-gate init`: find a split, measure it, and draft the contract that fits it."""
