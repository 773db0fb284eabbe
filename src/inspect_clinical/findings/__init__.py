"""The findings of a chest report, and a summary's errors in them. Nothing here knows of Inspect."""
