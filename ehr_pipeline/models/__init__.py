"""The one door to models: what identifies a model, and its calls with their limits, retries, repair and cost."""
