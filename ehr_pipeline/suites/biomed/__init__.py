"""The `biomed` suite: pharmacology questions, answered by curated tools, by Cypher or by the model alone."""
