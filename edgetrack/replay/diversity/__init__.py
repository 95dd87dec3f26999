"""How differently the members of an ensemble err: the study of Nebehay et al."""
