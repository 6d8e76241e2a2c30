"""The search for the best model of a growing set of points, shared by learners and comparator."""
