"""A reader for each format of export. All follow `reader.Reader`, and `formats.find_reader` picks one by content."""
