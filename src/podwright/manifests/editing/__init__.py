"""Changes objects in their files by splicing text, so that every other byte stays."""
