"""What a clinician's word means: brands, abbreviations and everyday names."""
