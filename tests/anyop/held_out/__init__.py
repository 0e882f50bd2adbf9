"""The held-out set, one op a module, from public bug reports. The method has since been improved
with its help. The right and wrong labels are model-labelled."""
