"""Reading an answer from a reply. Nothing here knows of Inspect."""
