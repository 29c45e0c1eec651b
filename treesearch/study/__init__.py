"""The study of people: one label for each participant, cross-validated, beside confounds."""
