"""When two costs count as equal, as shares of their size. Rounding must never decide a tie."""

TIE = 1e-12  # choosing among candidates: a later one must win by this much
NEW_OPTIMUM = 10 * TIE  # an exact solution must beat the leader by this much to be admitted
WORTH_MOVING = 100 * TIE  # running sums drift, so a point's move must gain more, or it would cycle
