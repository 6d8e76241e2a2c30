"""Scrub through a run in Jupyter, and watch the model move beside its regret."""

import base64
import html
import warnings
from collections.abc import Mapping
from importlib.util import find_spec
from typing import TYPE_CHECKING

import numpy as np

from ..catalogue import ADVERSARIES, LEARNERS, STREAMS, LearnerLike, named
from ..checks import whole
from ..objectives import LOSS_NAMES, loss_named
from ..reading import Table
from ..regret.compare import compare
from ..regret.inputs import DataLike, as_data
from ..regret.record import record
from ..results.pictures import plot_model
from ..results.plots import panels, plot_regret, render

if TYPE_CHECKING:
    from ipywidgets import VBox

FRAMES = 120  # the most rounds at which the slider stops
PLAYING = "Playing twice, for the regret and the models. To stop, choose Kernel > Interrupt Kernel."


def explore(
    streams: Mapping[str, DataLike] | None = None,
    learners: Mapping[str, LearnerLike] | None = None,
    *,
    k: int = 3,
    horizon: int = 1000,
) -> "_Explorer":
    """Show a run round by round in Jupyter, with menus for the stream, the learner and the loss.

    Make the call the last line of a cell. Where widgets do not run, it shows a still picture.

    Parameters
    ----------
    streams
        Your own data sets by name. They come first in their menu.
    learners
        Your own learners by name. They come first in their menu.
    k
        The number of clusters to begin with. Choosing a built-in stream sets that stream's k.
    horizon
        The rounds in each run.

    Examples
    --------
    >>> import online_clustering as oc
    >>> oc.explore({"mine": [0, 1, 5, 6]}, k=2)
    <regret explorer>
    """
    return _Explorer(streams or {}, learners or {}, whole("k", k), whole("horizon", horizon))


class _Explorer:
    def __init__(
        self,
        streams: Mapping[str, DataLike],
        learners: Mapping[str, LearnerLike],
        k: int,
        horizon: int,
    ):
        self._built_in = {name: name for name in STREAMS | ADVERSARIES if name not in streams}
        self._streams = {**streams, **self._built_in}
        self._learners = {**learners, **{name: name for name in LEARNERS if name not in learners}}
        self._k = k
        self._horizon = horizon
        self._run(next(iter(self._streams)), next(iter(self._learners)), LOSS_NAMES[0], k)

    def _run(self, stream: str, learner: str, loss: str, k: int) -> None:
        data, objective = as_data(self._streams[stream]), loss_named(loss, k)
        longest = len(data.points) if isinstance(data, Table) else data.max_horizon
        player, horizon = self._learners[learner], min(self._horizon, longest or self._horizon)
        rounds = np.unique(np.geomspace(1, horizon, FRAMES).round())
        result = compare({learner: player}, data, objective, horizon=horizon)
        self._recording = record(player, data, objective, horizon=horizon, rounds=rounds)
        self._result, self._table = result, data if isinstance(data, Table) else None
        self._images = not isinstance(data, Table) and data.holds_images

    def _try_run(self, stream: str, learner: str, loss: str, k: int) -> list[str]:
        """Run, and return the warnings or the error, since Jupyter hides those of a callback."""
        try:
            with warnings.catch_warnings(record=True, action="always", category=UserWarning) as log:
                self._run(stream, learner, loss, k)
        except (Exception, KeyboardInterrupt) as error:
            words = [f"{type(error).__name__}: {error}", *getattr(error, "__notes__", [])]
            return [*words, "The picture is the previous run's."]
        return list(dict.fromkeys(str(warning.message) for warning in log))

    def _picture(self, frame: int = -1, xscale: str = "log") -> bytes:
        t = self._recording.rounds[frame]
        figure, (left, right) = panels(2)
        is_opening = t < self._result.loss.k  # the first k models are the game's, not the learner's
        model = None if is_opening else self._recording.models[frame]
        plot_model(model, self._table or self._recording.points, left, images=self._images, seen=t)
        if self._recording.points.shape[1] > 1 and not self._images:
            left.set_aspect("equal", "datalim")
        left.set_title(f"{'the opening' if is_opening else 'the model'}, after round {t:,}")
        plot_regret(self._result, right, xscale=xscale).axvline(t, color="0.3", linestyle=":")
        return render(figure, "png", dpi=90)

    def _controls(self, png: bytes) -> "VBox":
        import ipywidgets as w

        # The picture is a widget, since a reloaded page would ignore updates to an ordinary output.
        picture = w.Image(value=png, layout={"max_width": "100%", "align_self": "flex-start"})
        menus = [
            w.Dropdown(options=list(self._streams), description="stream"),
            w.Dropdown(options=list(self._learners), description="learner"),
            w.Dropdown(options=LOSS_NAMES, description="loss"),
            w.BoundedIntText(self._k, min=1, max=max(self._k, 20), description="k"),
        ]
        stream, *_, k = menus
        axis = w.Dropdown(options=["log", "linear"], description="time axis")
        rounds = self._recording.rounds.tolist()
        slider = w.SelectionSlider(options=rounds, value=rounds[-1], description="round")
        slider.layout.width = "95%"
        message, bars = w.HTML(), w.Output()  # the second shows a run's progress and the time left

        def say(text: str) -> None:
            message.value = f'<span style="white-space: pre-wrap">{html.escape(text)}</span>'

        def draw(_: object = None) -> None:
            picture.value = self._picture(slider.index or 0, axis.value)

        def rerun(_: object) -> None:
            say(PLAYING)
            with bars:
                words = self._try_run(*(menu.value for menu in menus))
            bars.clear_output()
            say("\n".join(words))
            slider.options = self._recording.rounds.tolist()
            slider.index = len(slider.options) - 1
            draw()

        def choose_stream(change: object) -> None:
            if stream.value in self._built_in and (own := named(stream.value).k) != k.value:
                k.value = own  # a change of k starts the new run
            else:
                rerun(change)

        slider.observe(draw, "index")
        axis.observe(draw, "value")
        stream.observe(choose_stream, "value")
        for menu in menus[1:]:
            menu.observe(rerun, "value")
        row = w.HBox([*menus, axis], layout={"flex_flow": "row wrap"})
        return w.VBox([row, slider, message, bars, picture])

    def _repr_mimebundle_(self, **_: object) -> dict[str, object]:
        """A viewer that cannot run the controls shows the still picture."""
        png = self._picture()
        live = self._controls(png)._repr_mimebundle_() if find_spec("ipywidgets") else {}
        return live | {"image/png": base64.b64encode(png).decode(), "text/plain": repr(self)}

    def __repr__(self) -> str:
        return "<regret explorer>"
