"""The layer: seeded notes and untidiness, each with a label that says what is true. It is added to a copy."""
