"""What a clinician's word means: brands, ingredients, classes, abbreviations and lay words.

The curated tools, the scorer and the safety gate all ask `lexicon.load()`. The words themselves are in `data/`, in
`everyday.py` and in the project's `data/safety/drugs.toml`.
"""
