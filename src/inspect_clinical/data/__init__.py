"""Sources, downloads, table reading and each dataset's loader."""
