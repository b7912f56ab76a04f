"""The clinic suite: questions as clinicians ask them, of a copy of the records with notes and untidiness added."""
