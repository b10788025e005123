"""How a Secret names a GitHub App."""

from collections.abc import Mapping

APP_ID_KEYS = ("githubAppID", "githubAppClientID")


def app_of(credentials: Mapping[str, str]) -> str | None:
    """Its ID or its client ID: GitHub takes either as the issuer of a token. None for other credentials."""
    return next((found for key in APP_ID_KEYS if (found := credentials.get(key, "").strip())), None)
