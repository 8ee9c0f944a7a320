"""What commands return, as plain data."""
