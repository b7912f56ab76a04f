"""What a clinician's word means: brands, ingredients, classes, abbreviations, lay words, lab tests and units.

The facts are in `data/`, and `words.py` is the one normaliser of text. The curated tools, the scorer and the safety
gate all ask `lexicon.load()`.
"""
