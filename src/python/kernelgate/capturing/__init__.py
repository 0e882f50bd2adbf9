"""Saves the calls of a live program as cases."""
