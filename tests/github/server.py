"""A loopback server that validates requests and responses against GitHub's OpenAPI description, and injects faults."""

import json
import re
import threading
from dataclasses import dataclass, field
from typing import override
from urllib.parse import urlencode
from wsgiref.simple_server import WSGIRequestHandler, make_server

from openapi_core.contrib.werkzeug import WerkzeugOpenAPIRequest, WerkzeugOpenAPIResponse
from werkzeug import Request, Response

from tests.github.description import DESCRIPTION, get_validator

ROUTES = [
    (verb.upper(), re.sub(r"{(\w+)}", r"(?P<\1>[^/]+)", re.sub(r"{(branch|path)}", r"(?P<\1>.+)", path)), operation)
    for path, verbs in DESCRIPTION["paths"].items()
    for verb, operation in verbs.items()
]


class HttpError(Exception):
    def __init__(self, status, message="Server Error", headers=None):
        self.response = Response(json.dumps({"message": message}), status, headers, content_type="application/json")


@dataclass
class Fault:
    error: HttpError
    times: float
    takes_effect: bool  # if True, only the response is lost


@dataclass
class Server:
    """Dispatches each request to `github.handle`."""

    github: object
    prefix: str = ""
    strict: bool = True
    requests: list = field(default_factory=list)  # the operation id of each request
    violations: list = field(default_factory=list)
    faults: dict = field(default_factory=dict)  # by operation
    hooks: dict = field(default_factory=dict)  # by operation; each runs once, before the request is served

    def __enter__(self):
        self._http = make_server("127.0.0.1", 0, self._serve, handler_class=_SilentRequestHandler)
        self.url = f"http://127.0.0.1:{self._http.server_port}{self.prefix}"
        threading.Thread(target=self._http.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self._http.shutdown()
        self._http.server_close()

    def fail(self, operation, status, message="Server Error", headers=None, *, times=float("inf"), takes_effect=False):
        self.faults[operation] = Fault(HttpError(status, message, headers), times, takes_effect)

    def _serve(self, environ, start_response):
        # Redirects and pagination links identify the repository by its id.
        environ["PATH_INFO"] = environ["PATH_INFO"].replace("/repositories/1", f"/repos/{self.github.full_name}")
        request = Request(environ)
        request.get_data()
        try:
            response = self._build_response(request)
        except HttpError as error:
            response = error.response
        except Exception as error:
            self.violations.append(f"{request.method} {request.path}: {error!r} {error.__cause__}")
            response = HttpError(400, "Does not match the OpenAPI description").response
        return response(environ, start_response)

    def _build_response(self, request):
        operation, arguments = self._match_route(request)
        name = operation["operationId"]
        self.requests.append(name)
        assert request.headers["X-GitHub-Api-Version"] == "2022-11-28"
        self.hooks.pop(name, lambda: None)()
        fault = self.faults.get(name)
        if fault and fault.times > 0:
            fault.times -= 1
            if fault.takes_effect:
                self.github.handle(name, request, arguments)
            raise fault.error
        # The description's templates cannot match a slash inside a branch or path.
        openapi_request = WerkzeugOpenAPIRequest(request)
        should_validate = (
            self.strict and name != "query-graphql" and not any("/" in argument for argument in arguments.values())
        )
        if should_validate:
            get_validator(self.prefix).validate_request(openapi_request)
        value = self.github.handle(name, request, arguments)
        headers = {}
        if isinstance(value, list):
            value, headers = _select_page(request, value)
        status = max(operation["responses"])
        response = Response("" if status == "204" else json.dumps(value), int(status), headers, "application/json")
        if should_validate:
            get_validator(self.prefix).validate_response(openapi_request, WerkzeugOpenAPIResponse(response))
        return response

    def _match_route(self, request):
        if request.method == "POST" and request.path == self.prefix.removesuffix("/v3") + "/graphql":
            return {"operationId": "query-graphql", "responses": ["200"]}, {}
        for verb, pattern, operation in ROUTES:
            if verb == request.method and (match := re.fullmatch(self.prefix + pattern, request.path)):
                return operation, match.groupdict()
        raise LookupError("no such operation")


def _select_page(request, items):
    """Return the requested page of `items` and the response headers."""
    page_size = min(int(request.args.get("per_page", 30)), 100)
    page = int(request.args.get("page", 1))
    headers = {}
    if page * page_size < len(items):
        url = re.sub(r"/repos/[^/]+/[^/]+", "/repositories/1", request.base_url)
        query = urlencode(request.args.to_dict() | {"page": page + 1})
        headers["Link"] = f'<{url}?{query}>; rel="next"'
    return items[(page - 1) * page_size : page * page_size], headers


class _SilentRequestHandler(WSGIRequestHandler):
    @override
    def log_message(self, *_):
        pass
