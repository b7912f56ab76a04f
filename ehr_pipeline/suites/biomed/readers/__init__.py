"""Biomedical sources as typed tables: three graphs, whose drugs and genes are matched to each other when built."""
