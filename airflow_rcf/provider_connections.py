"""The connection types that name a book, and their forms. Airflow reads this at start-up, so it imports nothing."""


def _field(label: str, description: str, type: str = "string", **schema: object) -> dict[str, object]:
    return {"label": label, "description": description, "schema": {"type": [type, "null"], **schema}}


CONNECTION_TYPES = [
    {
        "connection-type": "lusid",
        "hook-name": "LUSID",
        "hook-class-name": "airflow_rcf.dag.hooks.LusidHook",
        "conn-fields": {
            "token_url": _field("Token URL", "For the OAuth password flow. Leave it empty to use an access token."),
            "client_id": _field("Client ID", "For the OAuth password flow."),
            "client_secret": _field("Client secret", "For the OAuth password flow.", format="password"),
            "timeout": _field("Timeout", "Seconds to wait for LUSID to answer a call. Default: 300.", "number"),
            "attempts": _field("Attempts", "How often a call is tried before its task fails. Default: 6.", "integer"),
            "concurrency": _field("Concurrency", "How many calls a task makes at a time. Default: 8.", "integer"),
            "create_definitions": _field(
                "Create definitions",
                "Create missing property definitions, and add sub-holding keys to portfolios.",
                "boolean",
                default=True,
            ),
        },
        "ui-field-behaviour": {
            "hidden-fields": ["schema", "port"],
            "relabeling": {"host": "URL", "login": "Username (OAuth)", "password": "Access token, or password (OAuth)"},
            "placeholders": {"host": "https://acme.lusid.com"},
        },
    },
    {
        "connection-type": "rcf_local",
        "hook-name": "RCF local book",
        "hook-class-name": "airflow_rcf.dag.hooks.LocalBookHook",
        "ui-field-behaviour": {
            "hidden-fields": ["schema", "port", "login", "password", "extra"],
            "relabeling": {"host": "Folder"},
            "placeholders": {"host": "/var/lib/rcf/book"},
        },
    },
]
