"""Long mixed load, to find what goes wrong only with time."""
