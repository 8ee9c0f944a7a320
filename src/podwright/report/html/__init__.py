"""Results as self-contained pages. The modules work out the pictures, and the templates draw them."""
