"""A blind test set: these kernels were written without sight of the tool, its source or its docs.
Which of them are right and which are wrong is model-labelled."""
