"""Embeddings of text and images, and the vector index that finds the nearest ones."""
