"""A mutating webhook that knows nothing of otelwebhook: webhook.py PORT."""

import base64
import json
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        request = review.pop("request")
        patch = [{"op": "add", "path": "/metadata/labels", "value": {"seen-by": "python"}}]
        if request["name"].startswith("bad-patch"):
            patch = [{"op": "add", "path": "/metadata/labels/seen-by", "value": "python"}]
        review["response"] = {
            "uid": request["uid"],
            "allowed": not request["name"].startswith("denied"),
            "patchType": "JSONPatch",
            "patch": base64.b64encode(json.dumps(patch).encode()).decode(),
        }
        body = json.dumps(review).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
