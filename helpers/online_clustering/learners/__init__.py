"""The built-in learners, which `catalogue` names. `adapters` fits other people's to the game."""
