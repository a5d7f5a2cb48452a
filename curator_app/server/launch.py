"""Starting the app. Its safe settings are made here, so they hold for an installed copy in any folder."""

import socket
import sys
import threading
import webbrowser
from functools import partial
from importlib import import_module

import streamlit as st
from starlette.middleware import Middleware

from curator_app import triggers
from curator_app.server.api import routes
from curator_app.server.guard import Guard
from curator_app.server.site import LOOPBACK, Site
from curator_app.ui.main import main
from curator_app.workflows.admin import accounts
from db.workspace import Workspace
from landmarks.errors import CuratorError

_SETTINGS = {
    "browser.gatherUsageStats": False,
    "client.showErrorDetails": "none",
    "client.showErrorLinks": False,
    "client.toolbarMode": "minimal",
    "logger.hideWelcomeMessage": True,  # printing it may ask an outside service for our address
    "runner.postScriptGC": False,  # a full collection after each click holds up the next
    "server.fileWatcherType": "none",
    "server.headless": True,
    "server.enableAgentApi": False,
    "server.baseUrlPath": "",
    "server.maxUploadSize": 2000,
    "theme.light.primaryColor": "#0072b2",
    "theme.dark.primaryColor": "#2b8fcb",
}


def _work_in_background(workspace: Workspace) -> None:
    for slow in ("pandas", "pyarrow"):  # so that the first page to need one does not wait for it
        import_module(slow)
    triggers.poll(workspace)


def serve(workspace: Workspace, host: str, port: int, names: list[str], open_browser: bool) -> None:
    """Run the app until it is stopped. Serving beyond loopback needs an administrator's account."""
    is_public = host not in LOOPBACK or bool(names)
    if is_public and not any(
        account.role == accounts.UserRole.ADMINISTRATOR for account in accounts.list_accounts(workspace)
    ):
        raise CuratorError(
            "serving beyond loopback needs a login: first run `curator user add NAME --role administrator`"
        )
    try:
        socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET).close()
    except OSError as error:
        raise CuratorError(f"cannot listen on {host}:{port} ({error.strerror}); choose another --port") from error
    hosts = [name.lower() for name in (*LOOPBACK, host, *names, *([socket.gethostname()] if is_public else []))]
    site = Site(workspace, hosts, is_public)
    url = f"http://{'localhost' if host in ('0.0.0.0', '::', '::1') else host}:{port}"
    print(f"Landmark Curator is at {url}, with the workspace {workspace.root}", file=sys.stderr)
    threading.Thread(target=_work_in_background, args=(workspace,), daemon=True).start()
    if open_browser:
        threading.Timer(1, webbrowser.open, [url]).start()
    app = st.App(partial(main, site), routes=routes(site), middleware=[Middleware(Guard, site=site)])
    app.run(config=_SETTINGS | {"server.address": host, "server.port": port, "server.allowedHosts": hosts})
