"""The ways in which a contestant reaches the data: tools, records in the prompt, a user's server, and the controls."""
