"""Settings in, table out."""
