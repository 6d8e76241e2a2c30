"""When two costs count as equal, as shares of their size. Rounding must never decide a tie."""

TIE = 1e-12  # Among candidates, a later one must win by this much.
NEW_OPTIMUM = 10 * TIE  # An exact solution must beat the leader by this much to join the pool.
WORTH_MOVING = 100 * TIE  # Running sums drift, so a point that moved for less could cycle.
