"""The safety gate: drug, allergy and condition checks that need no model, and a model's review on top of them.

Research software, not a medical device.
"""
