"""Print the images of test/ that imagededup's PHash matches with one of train/, with its default settings."""

import json

from imagededup.methods import PHash

duplicates = PHash(verbose=False).find_duplicates(image_dir=".", recursive=True)
matched_paths = [path for path, others in duplicates.items() if any(other.startswith("train") for other in others)]
print(json.dumps([path for path in matched_paths if path.startswith("test")]))
