"""The fleet, one station, and acknowledging an alarm."""

from collections import Counter
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from flask import Flask, abort, g, redirect, render_template, request, session, url_for
from flask.typing import ResponseReturnValue
from prometheus_client import (
    CONTENT_TYPE_LATEST,
    CollectorRegistry,
    ProcessCollector,
    generate_latest,
)
from werkzeug.exceptions import HTTPException

from agent.records import opened
from miner.hub.folders import Folder
from miner.hub.incoming import plain
from miner.hub.ledger import Seen
from miner.hub.page import charts
from miner.hub.page.guard import Guard
from miner.hub.page.metrics import FleetCollector
from rules.errors import BadInput
from rules.times import DAY, SECOND, iso, parse_time, roughly

if TYPE_CHECKING:
    from miner.hub.service import Hub

ROWS = 200  # the gravest; the rest are a search or a click away
HISTORY = ("alarm", "command", "fault", "result", "settings", "model", "start", "maintenance")


def create_app(hub: "Hub") -> Flask:
    app = Flask(__name__)
    Guard(app, hub.file)
    app.jinja_env.trim_blocks = app.jinja_env.lstrip_blocks = True
    app.jinja_env.filters.update(
        plain=plain,
        ago=lambda time: f"{roughly(max(hub.clock.wall() - time, 0))} ago",
        clock=lambda time: iso(time // SECOND * SECOND).replace("T", " "),
    )
    registry = CollectorRegistry()
    registry.register(FleetCollector(hub))
    ProcessCollector(registry=registry)

    def page(template: str, **shown: Any) -> str:
        return render_template(template, complaints=hub.complaints(), now=hub.clock.wall(), **shown)

    @app.get("/")
    def fleet() -> str:
        stations, wanted = hub.stations, request.args.get("find", "").strip()
        found = sorted(
            (name, seen) for name, seen in stations.items() if wanted.lower() in name.lower()
        )
        found.sort(key=lambda each: each[1].severity, reverse=True)
        troubled = sum(any(seen.severity) for _, seen in found)
        return page(
            "fleet.html",
            stations=found if "all" in request.args else found[: max(ROWS, troubled)],
            found=len(found),
            wanted=wanted,
            levels=Counter(seen.level for seen in stations.values()),
            silent=sum(seen.silent for seen in stations.values()),
            waiting=sum(seen.awaits_ack for seen in stations.values()),
        )

    @app.get("/station")
    def station() -> str:
        folder, seen = _named(hub, request.args.get("name", ""))
        span = request.args.get("span", "3d")
        if span not in charts.SPANS:
            abort(404)
        end = hub.clock.wall()
        if seen.state and (own := parse_time(seen.state.time)) > end + DAY:
            end = own  # its clock is wrong, and so are the stamps of its readings
        try:
            with opened(folder.database) as db:
                sensors = seen.state.sensors if seen.state else {}
                drawn = charts.charts(db, sensors, end, charts.SPANS[span])
            history, trouble = folder.events(*HISTORY, limit=60)[::-1], ""
        except BadInput as error:  # its level and the button matter more than its archive
            drawn, history, trouble = {}, [], str(error)
        return page(
            "station.html",
            name=folder.name,
            seen=seen,
            charts=drawn,
            frame=charts,
            span=span,
            end=end,
            history=history,
            trouble=trouble,
            review=_review(folder, seen),
        )

    @app.post("/acknowledge")
    def acknowledge() -> ResponseReturnValue:
        name, alarm = request.form.get("station", ""), request.form.get("alarm", "")
        _named(hub, name)
        if not (by := g.user or plain(request.form.get("by", ""), 60).strip()):
            abort(400, "Give your name: the station's log says who acknowledged.")
        session["by"] = by
        try:
            hub.ask(lambda: hub.watch.acknowledge(name, alarm, by))
        except BadInput as error:
            abort(409, f"Not acknowledged: {error}.")
        return redirect(url_for("station", name=name) if "here" in request.form else "/", 303)

    @app.get("/metrics")
    def metrics() -> ResponseReturnValue:
        return generate_latest(registry), {"Content-Type": CONTENT_TYPE_LATEST}

    @app.errorhandler(HTTPException)
    def refusal(error: HTTPException) -> ResponseReturnValue:
        return render_template("refusal.html", error=error), error.code or 500

    return app


def _named(hub: "Hub", name: str) -> tuple[Folder, Seen]:
    folder, seen = hub.folders.get(name), hub.watch.stations.get(name)
    if folder is None or seen is None:
        abort(404, "No such station is enrolled.")
    return folder, seen


def _review(folder: Folder, seen: Seen) -> str:
    """Of a proposed model that is not yet in force. Its first line names its version."""
    with suppress(FileNotFoundError):
        review = folder.review.read_text()
        if not (seen.state and f"model {seen.state.model}," in review.partition("\n")[0]):
            return review
    return ""
