"""The development set, one op a module. The right and wrong labels are model-labelled."""
