"""What the two estimators share."""
