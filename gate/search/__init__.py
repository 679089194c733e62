"""Content search: near-duplicate texts and images, and texts contained in longer texts.

These are pure algorithms on numpy and Pillow. They know nothing of contracts, partitions or the engine.
"""

RECALL = 0.99  # the lowest probability that a search for near-duplicates finds a pair at the threshold
