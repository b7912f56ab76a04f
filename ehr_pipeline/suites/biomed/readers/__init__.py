"""Parsers for the publishers' files, and the linking of their drug and gene names into three graphs."""
