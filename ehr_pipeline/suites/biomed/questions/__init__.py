"""The biomed suite's questions: templates in BiomedQA's seven categories, and its scenario files."""
