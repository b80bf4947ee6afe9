"""Drive. `tenant.drive` holds each file and folder by its path."""

import posixpath
from dataclasses import dataclass, field
from uuid import uuid4

from fake_tenant.checks import NOW, Problem, matching, paged, validate
from fake_tenant.server import route

PATH = r"[/a-zA-Z0-9 \-_]{1,512}"


@dataclass
class Stored:
    content: bytes | None = None
    """None for a folder."""
    updated: str = NOW
    scans_left: int = 0
    has_malware: bool = False
    id: str = field(default_factory=lambda: str(uuid4()))


def put(tenant, path, content, **facts):
    if (folder := posixpath.dirname(path)) != "/" and folder not in tenant.drive:
        put(tenant, folder, None)
    tenant.drive[path] = Stored(content, **facts)


def _shown(path, stored):
    folder, name = posixpath.split(path)
    kind = {"type": "Folder"} if stored.content is None else {"type": "File", "size": len(stored.content)}
    stamps = {"createdBy": "ops", "createdOn": NOW, "updatedBy": "ops", "updatedOn": stored.updated}
    return {"id": stored.id, "path": folder, "name": name, **kind, **stamps}


def _path(request, id):
    for path, stored in request.tenant.drive.items():
        if stored.id == id:
            return path
    raise Problem("There is nothing with this id.", 404)


def _create(request, folder, name, content, code_if_taken):
    matching(PATH, folder)
    paths = {path.lower(): path for path in ("/", *request.tenant.drive)}
    if folder.lower() not in paths:
        raise Problem("There is no such folder.", 404)
    if (path := posixpath.join(paths[folder.lower()], name)).lower() in paths:
        raise Problem("The name is taken.", code=code_if_taken)
    request.tenant.drive[path] = Stored(content, scans_left=1)
    return _shown(path, request.tenant.drive[path])


def _content(request):
    matching("application/octet-stream", request.headers["Content-Type"])
    if not request.body:
        raise Problem("A file cannot be empty, and needs a Content-Length.")
    return request.body


@route("GET", "/drive/api/folders", "PagedResourceListOfStorageObject", service="drive")
@route("GET", "/drive/api/folders/{}/contents", "PagedResourceListOfStorageObject", service="drive")
def contents(request, id=None):
    folder = _path(request, id) if id else "/"
    inside = [_shown(*pair) for pair in request.tenant.drive.items() if posixpath.dirname(pair[0]) == folder]
    return paged(request, inside, 5000)


@route("POST", "/drive/api/folders", "StorageObject", 201, "drive")
def create_folder(request):
    body = validate("CreateFolder", request.json, "drive")
    matching("[A-Za-z0-9_-][A-Za-z0-9 _-]{0,49}", body["name"])
    return _create(request, body["path"], body["name"], None, 664)


@route("POST", "/drive/api/files", "StorageObject", 201, "drive")
def create_file(request):
    matching(r"[A-Za-z0-9_\-.][A-Za-z0-9_\-. ]{0,255}", name := request.headers["x-lusid-drive-filename"])
    return _create(request, request.headers["x-lusid-drive-path"], name, _content(request), 671)


@route("PUT", "/drive/api/files/{}/contents", "StorageObject", service="drive")
def overwrite(request, id):
    request.tenant.drive[path := _path(request, id)].content = _content(request)
    return _shown(path, request.tenant.drive[path])


@route("GET", "/drive/api/files/{}/contents")
def download(request, id):
    stored = request.tenant.drive[_path(request, id)]
    if stored.scans_left:
        stored.scans_left -= 1
        raise Problem("A virus scan is in progress.", 423)
    if stored.has_malware:
        raise Problem("Malware was detected.", 410)
    return stored.content


@route("DELETE", "/drive/api/files/{}", status=204)
def delete(request, id):
    del request.tenant.drive[_path(request, id)]
    return b""
