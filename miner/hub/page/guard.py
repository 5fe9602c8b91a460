"""Who may see the fleet page and act on it."""

import hmac
import secrets
import threading
import time
from datetime import timedelta
from urllib.parse import urlsplit

from flask import Flask, abort, g, redirect, render_template, request, session
from flask.typing import ResponseReturnValue
from werkzeug.security import check_password_hash, generate_password_hash
from werkzeug.wrappers import Response

from miner.hub.hub_file import HubFile, is_loopback
from miner.hub.keys import logins, read_key

TRIES = 5  # wrong passwords for one name from one address
WITHIN_S = 60.0

_PROXIED = ("Forwarded", "X-Forwarded-For", "X-Forwarded-Host", "X-Real-IP")
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'self'; script-src 'self'; "
    "connect-src 'self'; img-src data:; form-action 'self'; frame-ancestors 'none'; "
    "base-uri 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


class Guard:
    """Sets `g.user`, which is None where no login is asked for."""

    def __init__(self, app: Flask, hub: HubFile) -> None:
        self._hub = hub
        self._failures: dict[tuple[str, str], list[float]] = {}
        self._checking = threading.Lock()  # a hash takes 32 MB
        self._secret = hmac.digest(bytes(read_key(hub.key_file)), b"fleet page", "sha256")
        app.config.update(
            SECRET_KEY=self._secret,
            SESSION_COOKIE_NAME="slopewatch_fleet",
            SESSION_COOKIE_SAMESITE="Lax",
            SESSION_COOKIE_SECURE=(hub.page.url or "").startswith("https:"),
            PERMANENT_SESSION_LIFETIME=timedelta(hours=12),
        )
        app.before_request(self._admit)
        app.after_request(_harden)
        app.add_url_rule("/login", "login", self._login, methods=["GET", "POST"])
        app.add_url_rule("/logout", "logout", _logout, methods=["POST"])

    def _admit(self) -> ResponseReturnValue | None:
        known, g.user = logins(self._hub), None
        open_to_all = not known and not self._hub.page.public
        # Another site can point its own name at loopback, but cannot send loopback's name.
        if open_to_all and (not _names_loopback() or any(h in request.headers for h in _PROXIED)):
            abort(403, "Without a login, this page is only for the machine that it runs on.")
        if request.endpoint == "static":
            return None
        if request.endpoint == "metrics":
            given = request.authorization
            if open_to_all or (given and self._check(given.username or "", given.password or "")):
                return None
            return "A login is needed.\n", 401, {"WWW-Authenticate": 'Basic realm="Slopewatch"'}
        session.permanent = True
        token = session.setdefault("token", secrets.token_urlsafe(24))
        if request.method == "POST":
            foreign = request.headers.get("Sec-Fetch-Site", "same-origin") != "same-origin"
            echoed = request.form.get("token", "")
            if foreign or not hmac.compare_digest(echoed.encode(), token.encode()):
                abort(403, "That did not come from this page. Load it again; nothing was done.")
        user = session.get("user", "")
        if user in known and session.get("proof") == self._proof(known[user]):
            g.user = user
        elif not open_to_all and request.endpoint != "login":
            return redirect("/login", 303)
        return None

    def _login(self) -> ResponseReturnValue:
        if request.method != "POST":
            return render_template("login.html")
        name = request.form.get("name", "").strip()
        if not self._check(name, request.form.get("password", "")):
            return render_template("login.html", wrong=True), 401
        session.clear()
        session.update(user=name, proof=self._proof(logins(self._hub)[name]))
        return redirect("/", 303)

    def _check(self, name: str, password: str) -> bool:
        with self._checking:
            now, who = time.monotonic(), (name[:64], request.remote_addr or "")
            self._failures = {
                each: recent
                for each, times in self._failures.items()
                if (recent := [at for at in times if now - at < WITHIN_S])
            }
            if len(self._failures.get(who, ())) >= TRIES:
                abort(429, "Too many wrong passwords. Wait a minute.")
            if not (hashed := logins(self._hub).get(name)):
                generate_password_hash(password)  # an unknown name takes just as long
            elif check_password_hash(hashed, password):
                return True
            self._failures.setdefault(who, []).append(now)
            return False

    def _proof(self, hashed: str) -> str:
        """Changes with the password, which ends the sessions that were opened with the old one."""
        return hmac.digest(self._secret, hashed.encode(), "sha256").hex()


def _names_loopback() -> bool:
    try:
        return is_loopback(urlsplit(f"//{request.headers.get('Host', '')}").hostname or "")
    except ValueError:
        return False


def _logout() -> ResponseReturnValue:
    session.clear()
    return redirect("/login", 303)


def _harden(response: Response) -> Response:
    response.headers.update(_HEADERS)
    return response
