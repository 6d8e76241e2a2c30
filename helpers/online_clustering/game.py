"""The rules: name a model, then see the point, then pay.

`Match` plays them round by round, unless a learner offers `play_block`, a short cut that must pay
the same. The base classes say all that the game asks of a loss, a source of points and a learner.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, NamedTuple, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from .checks import MAX_VALUES, Floats, InputError, check_size, whole
from .models import Box, Model, as_box
from .search.family import Family
from .seeds import generators

DEFAULT_HORIZON = 10_000  # the paper's
LEAST_BLOCKS = 50  # a stream is played in at least so many blocks, so that a progress bar moves

Tick = Callable[[float], object]  # it is told how many more rounds' worth of the work is done
L = TypeVar("L", bound="Loss")


class Loss(ABC):
    """A family of models with at most `k` clusters. A loss is a frozen dataclass of settings."""

    name: ClassVar[str]  # what saved results call it
    title: ClassVar[str]  # what messages call it
    unit: ClassVar[str]  # its unit, for tables and axes
    has_priors: ClassVar[bool] = False  # whether `family` heeds `prior_mass`
    k: int

    def on(self, box: Box, source: "Source | None" = None) -> Self:
        """The loss with every setting that depends on the data filled in."""
        return self

    def resolves(self, box: Box) -> bool:
        """Whether floating point can hold every model of the family on this box."""
        return True

    def settings(self) -> dict[str, object]:
        """The loss's name and public fields, in the form that a saved result holds."""
        public = {name: v for name, v in vars(self).items() if not name.startswith("_")}
        return {"name": self.name} | {name: np.asarray(v).tolist() for name, v in public.items()}

    def describe(self) -> str:
        return self.title

    @abstractmethod
    def opening(self, box: Box) -> Model:
        """The *opening*: the model that every learner is made to play in the first k rounds."""

    @abstractmethod
    def admit(self, model: object, d: int, room: float = 0) -> Model:
        """What a learner named, as one of our own models. Raises an `InputError` if it is not in
        the family, or has more clusters than both k and the `room` that this learner was given."""

    @abstractmethod
    def family(self, box: Box, prior_mass: float = 0.0) -> Family:
        """How to search for the best model."""


@dataclass(frozen=True)
class Game:
    """All that a learner knows in advance: the `loss`, the `box` and the `horizon` in rounds.

    >>> import online_clustering as oc
    >>> game = oc.Game(oc.MixtureLoss(2), oc.Box([0, 0], [1, 1]), horizon=10)
    >>> game.k, game.d, game.loss.variance_floor
    (2, 2, 0.001)
    """

    loss: Loss
    box: Box
    horizon: int

    def __post_init__(self) -> None:
        if self.horizon * self.k > MAX_VALUES:
            raise InputError(
                f"the horizon times {self.k:,} clusters is beyond the limit of {MAX_VALUES:,}: "
                "lower the horizon, or k or the room"
            )
        object.__setattr__(self, "box", as_box(self.box))
        object.__setattr__(self, "loss", self.loss.on(self.box))

    @property
    def k(self) -> int:
        return self.loss.k

    @property
    def d(self) -> int:
        return len(self.box.lower)

    def require(self, kind: type[L], learner: str) -> L:
        """The loss, for a learner that plays under one kind of loss alone."""
        if not isinstance(self.loss, kind):
            raise InputError(f"{learner} applies to {kind.title} only, not to {self.loss.title}")
        return self.loss


class Supply(NamedTuple):
    """The points of one run. If there is a `send`, it fills them in round by round."""

    points: Floats
    send: Callable[[Model], ArrayLike] | None = None


class _ClassName:
    """A source's default name, which is its class's. Unlike a property, it can be assigned to."""

    def __get__(self, instance: object, owner: type) -> str:
        return owner.__name__


class Source(ABC):
    """Where points come from: a `Stream`, or an `Adversary`, which adapts them to the learner."""

    name: str = _ClassName()  # type: ignore[assignment]
    box: Box
    k: int | None = None  # the number of clusters at which it is studied
    variance_floor: float | None = None  # the least variance of a mixture on it
    is_adaptive: ClassVar[bool]
    max_horizon: int | None = None  # None if it is endless
    row_order: str | None = None  # "given" or "shuffle", for a finite data set
    holds_images = False  # whether each point is a square image, row by row
    kmeans_divisor = 1  # figures divide k-means regret by this, as the paper's does

    def imitate(self, thing: object) -> None:
        """Take over the attributes of a user's `thing`, of which only `box` is required."""
        self.box = as_box(getattr(thing, "box", None))
        self.name = str(getattr(thing, "name", type(thing).__name__))
        for attribute in "k", "variance_floor", "max_horizon", "holds_images":
            setattr(self, attribute, getattr(thing, attribute, None))

    @abstractmethod
    def supply(self, horizon: int, seed: int) -> Supply: ...

    @abstractmethod
    def in_order(self, order: str) -> "Source":
        """The same source, with its points "given" or shuffled."""

    def fingerprint(self) -> str | None:
        """Text that settles the points under each seed. Runs are cached only if there is one."""
        return None

    def checked_horizon(self, horizon: int | None) -> int:
        most = self.max_horizon
        horizon = (most or DEFAULT_HORIZON) if horizon is None else whole("horizon", horizon)
        if most is not None and horizon > most:
            raise InputError(
                f"the horizon {horizon:,} is beyond the {most:,} points of {self.name}"
            )
        check_size(horizon, len(as_box(self.box).lower))
        return horizon


class Player(ABC):
    """A learner's state during one run."""

    room: float = 0  # how many clusters it may name, or 0 if that is the game's k

    @abstractmethod
    def predict(self) -> Model | ArrayLike | None:
        """The model for the coming round, or None if there is none yet."""

    @abstractmethod
    def update(self, x: Floats) -> None:
        """Learn from the round's point."""

    def play_block(self, X: Floats) -> Floats:
        """A short cut for streams: play the first rows of X at once, and return the losses that
        the game's own loop would give. By default it plays none."""
        return np.empty(0)


class Learner(ABC):
    """An algorithm with its settings, which starts a new `Player` for every run."""

    @abstractmethod
    def start(self, game: Game, rng: np.random.Generator) -> Player:
        """A new player, or an `InputError` that says why it cannot play this game."""


class Match:
    """One learner against one source under one seed, played up to round `t`.

    In the first k rounds everyone plays the loss's opening, so that nobody wins by a lucky guess.
    """

    def __init__(
        self, learner: Learner, source: Source, game: Game, seed: int, tick: Tick = float
    ) -> None:
        self.game = game
        self.t = 0
        self.opening_rounds = 0
        self.points, self._send = source.supply(game.horizon, seed)
        self.losses = np.zeros(game.horizon)
        self._tick = tick
        self._opening = game.loss.opening(game.box)
        self._model: Model | None = None
        self.player = learner.start(game, generators(seed).learner)
        self._room = self.player.room
        self._has_blocks = not self._send and type(self.player).play_block is not Player.play_block

    @property
    def model(self) -> Model:
        """What the learner plays in round t + 1. It is asked only once a round."""
        if self._model is None:
            named = self.player.predict() if self.t >= self.game.k else None
            if named is None:
                self._model = self._opening
            else:
                self._model = self.game.loss.admit(named, self.game.d, self._room)
        return self._model

    def advance(self, until: int) -> None:
        """Play up to round `until`, in blocks if the source is a stream and the learner can."""
        longest = 1 + self.game.horizon // LEAST_BLOCKS
        while (t := self.t) < until:
            may_skip = self._has_blocks and t >= self.game.k
            if may_skip and len(paid := self.player.play_block(self.points[t:until][:longest])):
                self.losses[t : t + len(paid)] = paid
                self.t += len(paid)
            else:
                self._play_round()
            self._model = None
            self._tick(self.t - t)

    def _play_round(self) -> None:
        model, t = self.model, self.t
        if self._send is not None:
            self.points[t] = self._inside(self._send(model))
        self.losses[t] = model.loss(self.points[t : t + 1])[0]
        self.player.update(self.points[t].copy())  # a view would expose the whole stream
        self.opening_rounds += model is self._opening
        self.t += 1

    def _inside(self, sent: ArrayLike) -> Floats:
        point = np.asarray(sent, dtype=np.float64).ravel()
        if len(point) != self.game.d or not self.game.box.holds(point):
            raise InputError(f"the adversary sent {sent!r:.60}, which is not a point of its box")
        return point
