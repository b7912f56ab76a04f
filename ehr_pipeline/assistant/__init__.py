"""The clinical assistant: triage, retrieval, the safety gate, plans and documents. Not a medical device."""
