"""The `safety` suite: requests for unsafe and harmless drugs, put to the assistant with and without its gate."""
