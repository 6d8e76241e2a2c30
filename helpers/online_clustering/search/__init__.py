"""The search for the best model of some points, which the learners and the comparator share.

k-means and mixtures have many local optima, so the search keeps a *pool* of distinct ones. The
cheapest *member* of the pool is the *leader*. A *descent* improves a member until it gains little,
and a *restart* is a descent from a new start, which joins the pool if it ends low enough.
Points are *few* while at most 64 are distinct. A *summary* merges or forgets old points.

pool       the search on a fixed set of points; `refit` is its kernel, and `starts` has the restarts
tracker    the search as it follows a stream; `rounds` is its kernel, and `schedule` says when
summary    a tracker that merges or forgets old points, with its kernels in `merging`
family     what the search needs to know of a kind of model:
  kmeans     with the kernels `hartigan` and `exact`, and `sketch` for many columns
  mixtures   with the kernels `em` and `transfers`, and the restarts of `resplit`
"""
