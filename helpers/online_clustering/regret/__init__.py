"""Measuring regret. To follow a call of `compare`, read these four files in turn.

compare.py             lists the runs, carries them out, and takes the least loss in hindsight
../game.py             `Match` is the loop in which a learner predicts, pays and learns
comparator.py          searches for the best model in hindsight
../results/records.py  `Run.regret` subtracts that model's loss from the learner's
"""
