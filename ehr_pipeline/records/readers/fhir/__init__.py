"""FHIR R4 in JSON: Bulk Data files, bundles and single resources."""
