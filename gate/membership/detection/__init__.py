"""Find the splits in files that no contract describes yet. Each form's `detect` is in the module of its name."""
