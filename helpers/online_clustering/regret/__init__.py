"""From a call of `compare` to its curves.

setup.py       the user's data and loss as a source and a game
plan.py        the runs of one comparison, and how their outputs become a result
trial.py       a few rounds that show whether a user's learner repeats, and which one it is
runs.py        one learner's run, and one comparator's
comparator.py  the best fit in hindsight
past.py        the rounds at which regret is measured, and the points up to each
engines.py     carrying runs out, here or on workers
cache.py       finished runs on disk
progress.py    the bar
records.py     what a result is made of, and two results as one
"""
