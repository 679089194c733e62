"""Tables in object stores, DVC remotes and the Hugging Face Hub, and Delta and Iceberg tables anywhere."""
