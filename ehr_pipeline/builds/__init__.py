"""Building a suite's data: its declared steps, their checks, and the manifest of what has passed them."""
