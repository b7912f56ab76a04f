"""The one door to LiteLLM: what identifies a model, and its calls with their limits, retries, repair and cost."""
