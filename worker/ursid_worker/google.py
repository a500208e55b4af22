"""How Google's clients are told who is calling."""

import json
from typing import Any

from ursid.config import Connection

# Drive is for BigQuery tables that are spreadsheets.
_SCOPES = ["https://www.googleapis.com/auth/cloud-platform", "https://www.googleapis.com/auth/drive"]


def client_settings(connection: Connection) -> dict[str, Any]:
    import google.auth
    from google.auth.credentials import AnonymousCredentials
    from google.auth.exceptions import GoogleAuthError
    from google.oauth2.credentials import Credentials as Token
    from google.oauth2.service_account import Credentials

    token = str(connection.fields.get("access_token") or "").strip()
    if endpoint := connection.fields.get("endpoint"):
        credentials = Token(token) if token else AnonymousCredentials()
        return {"credentials": credentials, "client_options": {"api_endpoint": endpoint}}
    try:
        if connection.fields.get("use_application_default_credentials"):
            return {"credentials": google.auth.default(scopes=_SCOPES)[0]}
        if key := connection.service_account:
            return {"credentials": Credentials.from_service_account_info(json.loads(key), scopes=_SCOPES)}
        if token:
            return {"credentials": Token(token)}
    except (GoogleAuthError, ValueError, AttributeError) as error:
        raise connection.error(f"has credentials that cannot be used: {error}".rstrip(".")) from None
    remedy = (
        "Give `use_application_default_credentials`, `service_account_file`, `service_account_json` or `access_token`."
    )
    raise connection.error("has no credentials", remedy)
