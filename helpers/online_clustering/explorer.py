"""Scrub through a run in Jupyter, and watch the model move beside its regret."""

import base64
import html
import warnings
from collections.abc import Callable, Mapping
from dataclasses import replace
from importlib.util import find_spec
from typing import Any

import numpy as np

from ._catalogue import ADVERSARIES, LEARNERS, STREAMS
from ._checks import whole
from ._measure.progress import watcher
from ._measure.setup import as_data, set_up
from ._reading import Table
from .objectives import LOSS_NAMES, loss_named
from .pictures import PIXELS, plot_model
from .plots import panels, plot_regret, render
from .regret import compare, record

FRAMES = 120

Bundle = dict[str, str]  # a Jupyter output, by MIME type


def explore(
    streams: Mapping[str, Any] | None = None,
    learners: Mapping[str, Any] | None = None,
    *,
    k: int = 3,
    horizon: int = 1000,
) -> "_Explorer":
    """The explorer, to be the last line of a cell. Where widgets do not run it is a still picture.

    Parameters
    ----------
    streams, learners
        Your own data and learners by name, which head the menus.
    k, horizon
        The number of clusters to begin with, and the rounds in each run.

    Examples
    --------
    >>> explore({"mine": [0, 1, 5, 6]}, k=2)
    <regret explorer>
    """
    return _Explorer(
        _headed(streams or {}, STREAMS | ADVERSARIES),
        _headed(learners or {}, LEARNERS),
        whole("k", k),
        whole("horizon", horizon),
    )


def _headed(own: Mapping[str, Any], built_in: Mapping[str, Any]) -> dict[str, Any]:
    return {**own, **{name: name for name in built_in if name not in own}}


class _Explorer:
    def __init__(self, streams: dict[str, Any], learners: dict[str, Any], k: int, horizon: int):
        self._streams, self._learners, self._k, self._horizon = streams, learners, k, horizon
        self._run(next(iter(streams)), next(iter(learners)), LOSS_NAMES[0], k)

    def _run(self, stream: str, learner: str, loss: str, k: int) -> None:
        data, objective = as_data(self._streams[stream]), loss_named(loss, k)
        with warnings.catch_warnings(action="ignore"):  # the runs themselves will warn
            longest = set_up(data, objective, 1, None).source.max_horizon
        player, horizon = self._learners[learner], min(self._horizon, longest or self._horizon)
        rounds = np.unique(np.geomspace(1, horizon, FRAMES).round())
        result = compare({learner: player}, data, objective, horizon=horizon)
        self._recording = record(player, data, objective, horizon=horizon, rounds=rounds)
        self._result, self._table = result, data if isinstance(data, Table) else None

    def _picture(self, frame: int = -1, xscale: str = "log") -> Bundle:
        t, points = self._recording.rounds[frame], self._recording.points
        figure, (left, right) = panels(2)
        seen = replace(self._table, points=points[:t]) if self._table else points[:t]
        is_opening, are_images = t < self._result.loss.k, points.shape[1] == PIXELS
        # The opening's centres would be blank images, so the points stand in for them.
        plot_model(None if is_opening and are_images else self._recording.models[frame], seen, left)
        if not left.images:  # hold the view still while the points arrive
            left.update_datalim(points[:, :2] if points.shape[1] > 1 else points * [1, 0])
            left.autoscale_view()
        left.set_title(f"{'the opening' if is_opening else 'the model'}, after round {t:,}")
        plot_regret(self._result, right, xscale=xscale).axvline(t, color="0.3", linestyle=":")
        png = base64.b64encode(render(figure, "png", dpi=90)).decode()
        return {"image/png": png, "text/plain": repr(self)}

    def _controls(self, show: Callable[[Bundle], object]) -> Any:
        import ipywidgets as w

        menus = [
            w.Dropdown(options=list(self._streams), description="stream"),
            w.Dropdown(options=list(self._learners), description="learner"),
            w.Dropdown(options=LOSS_NAMES, description="loss"),
            w.BoundedIntText(self._k, min=1, max=max(self._k, 20), description="k"),
        ]
        axis = w.Dropdown(options=["log", "linear"], description="time axis")
        rounds = self._recording.rounds.tolist()
        slider = w.SelectionSlider(options=rounds, value=rounds[-1], description="round")
        slider.layout.width, message = "95%", w.HTML()

        def say(text: str) -> None:
            message.value = f'<span style="white-space: pre-wrap">{html.escape(text)}</span>'

        def draw(_: object = None) -> None:
            show(self._picture(slider.index or 0, axis.value))

        def rerun(_: object) -> None:
            say("Playing...")
            token = watcher.set(lambda bar: say(f"Playing... {bar}"))
            try:
                with warnings.catch_warnings(
                    record=True, action="always", category=UserWarning
                ) as heard:
                    self._run(*(menu.value for menu in menus))
            except (Exception, KeyboardInterrupt) as error:  # a callback's traceback is hidden
                words = [f"{type(error).__name__}: {error}", *getattr(error, "__notes__", [])]
                say("\n".join([*words, "The picture is the previous run's."]))
                return
            finally:
                watcher.reset(token)
            say("\n".join(dict.fromkeys(str(warning.message) for warning in heard)))
            slider.options = self._recording.rounds.tolist()
            slider.index = len(slider.options) - 1
            draw()

        slider.observe(draw, "index")
        axis.observe(draw, "value")
        for menu in menus:
            menu.observe(rerun, "value")
        return w.VBox([w.HBox([*menus, axis], layout={"flex_flow": "row wrap"}), slider, message])

    def _ipython_display_(self) -> None:
        """The picture is an output of its own, so that it outlives the kernel and the controls."""
        from IPython.display import DisplayHandle, display

        picture = DisplayHandle()
        if find_spec("ipywidgets"):
            display(self._controls(lambda bundle: picture.update(bundle, raw=True)))
        picture.display(self._picture(), raw=True)

    def _repr_mimebundle_(self, **_: object) -> Bundle:
        return self._picture()

    def __repr__(self) -> str:
        return "<regret explorer>"
