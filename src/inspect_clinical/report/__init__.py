"""From logs to tables, paired comparisons and a page that is safe to share."""
