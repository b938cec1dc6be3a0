from __future__ import annotations

import json
import os
from pathlib import Path

from ._errors import ConfigError

Folder = str | os.PathLike[str]


def find_token(token: str | None) -> str | None:
    """Return the token given, or REIN_TOKEN."""
    if token is not None and not token.strip():
        raise ConfigError("the token is empty")
    return (token or os.environ.get("REIN_TOKEN", "")).strip() or None


def find(address: str | None, token: str | None, data: Folder | None, variable: str, key: str) -> tuple[str, str]:
    """Complete an address and a token as the command line does. A folder's token goes only to that folder's server."""
    token = find_token(token)
    if not address and not data:
        address = os.environ.get(variable)
    if not address:
        path = Path(data or os.environ.get("REIN_DATA") or _default_folder()) / "connection.json"
        try:
            announced = json.loads(path.read_bytes())
            return announced[key], token or announced["token"]
        except (OSError, ValueError, KeyError) as error:
            advice = f"set {variable} and REIN_TOKEN, or start `rein up`"
            raise ConfigError(f"found no running Rein in {path}: {advice}") from error
    if not token:
        raise ConfigError("a server's address needs a token, or REIN_TOKEN")
    return address, token


def _default_folder() -> Path:
    state = Path(os.environ.get("XDG_STATE_HOME", ""))
    return (state if state.is_absolute() else Path.home() / ".local" / "state") / "rein"
