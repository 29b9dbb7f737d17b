"""A proxy on loopback that makes an S3 server behave as other stores and networks do."""

import bisect
import dataclasses
import http.client
import http.server
import threading
import urllib.parse


@dataclasses.dataclass
class Request:
    method: str
    target: str
    headers: dict
    body: bytes

    @property
    def path(self):
        return urllib.parse.unquote(self.target.partition("?")[0])

    @property
    def query(self):
        return dict(urllib.parse.parse_qsl(self.target.partition("?")[2], keep_blank_values=True))


class _Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle_request(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        headers = {name.lower(): value for name, value in self.headers.items()}
        request = Request(self.command, self.path, headers, body)
        self.server.requests.append(dataclasses.replace(request, body=b""))
        status, headers, body = self.server.answer(request)
        self.send_response_only(status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)
        self.close_connection = headers.get("Connection") == "close"

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = handle_request


class S3Proxy(http.server.ThreadingHTTPServer):
    """Set `answer` to a function from a `Request` to a status, headers and a body."""

    request_queue_size = 64

    def __init__(self, upstream):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests = []
        self.answer = self.forward
        self._upstream = urllib.parse.urlsplit(upstream).netloc

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, request, address):
        """Tests kill clients on purpose."""

    def forward(self, request):
        headers = {name: value for name, value in request.headers.items() if name != "expect"}
        connection = http.client.HTTPConnection(self._upstream)
        try:
            connection.request(request.method, request.target, request.body, headers)
            answer = connection.getresponse()
            headers = {k: v for k, v in answer.getheaders() if k != "Transfer-Encoding"}
            return answer.status, headers, answer.read()
        finally:
            connection.close()


def listing_of(keys, modified="2024-07-01T12:00:00.000Z", empty_pages=False):
    """Returns an `answer` that lists sorted keys as Amazon S3 does, by their bytes."""

    def answer(request):
        query = request.query
        prefix, token = query["prefix"], query.get("continuation-token", "")
        start = max(
            bisect.bisect_left(keys, prefix),
            bisect.bisect_right(keys, query.get("start-after", "")),
            int(token.rstrip("!") or 0),
        )
        found = keys[start : start + int(query["max-keys"]) + 1]
        found = [key for key in found if key.startswith(prefix)]
        page = found[: int(query["max-keys"])]
        token_after = f"{start + len(page)}" if len(found) > len(page) else None
        if empty_pages and not token.endswith("!"):
            page, token_after = [], f"{start}!"
        items = "".join(
            f"<Contents><Key>{urllib.parse.quote(key)}</Key><Size>0</Size>"
            f"<LastModified>{modified}</LastModified></Contents>"
            for key in page
        )
        more = f"<NextContinuationToken>{token_after}</NextContinuationToken>"
        text = (
            f"<ListBucketResult><EncodingType>url</EncodingType>{items}"
            f"<IsTruncated>{'true' if token_after else 'false'}</IsTruncated>"
            f"{more if token_after else ''}</ListBucketResult>"
        )
        return 200, {}, text.encode()

    return answer
