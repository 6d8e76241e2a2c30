"""What any program needs: checks of input, files, seeds, and copies of a user's objects."""
