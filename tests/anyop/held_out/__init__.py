"""The held-out set, one op a module, written after the method was fixed, from public bug reports.
The right and wrong labels are model-labelled."""
