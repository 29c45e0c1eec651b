"""The cohort study: one label for each participant, cross-validated, beside confounds."""
