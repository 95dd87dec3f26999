"""The correlation between the errors of an ensemble's members: the study of Nebehay et al."""
