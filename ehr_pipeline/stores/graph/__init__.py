"""The graph store in Kuzu: its layout, its bulk load, and the guarded workers that run a model's Cypher."""
