"""Compiled arithmetic that models and the search share, and the means of compiling it."""
