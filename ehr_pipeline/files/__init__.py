"""Reading files as people save them: archives, encodings, and the layout of a CSV."""
