"""GitHub integration: converts an Actions event into a commit status, a comment or a tracking issue."""
