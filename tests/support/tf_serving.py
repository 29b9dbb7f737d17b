"""Serves a SavedModel over REST on loopback, by the rules in TensorFlow Serving's source.

As that server does, it loads the model into a session and feeds a signature's tensors. It has only
the types of `json_tensor.cc`, and merges requests as `batching_session.cc` does.
"""

import base64
import contextlib
import http.server
import json
import threading

import numpy as np
import tensorflow as tf

_TYPES = {"float32", "float64", "int8", "uint8", "int16", "int32", "int64", "string", "bool"}


class Refused(Exception):
    pass


def _type_of(tensor):
    if (dtype := tf.as_dtype(tensor.dtype)).name not in _TYPES:
        raise Refused(f"Conversion of JSON Value to type: {dtype.name}")
    return dtype.as_numpy_dtype


def _from_json(value):
    return base64.b64decode(value["b64"]) if list(value) == ["b64"] else value


def _padded(array, shape):
    """`pad_variable_length_inputs` fills with the tensor's first value."""
    padding = [(0, 0), *((0, side) for side in np.subtract(shape, array.shape)[1:])]
    return np.pad(array, padding, constant_values=array.flat[0]) if array.ndim > 1 else array


class Server:
    def __init__(self, model):
        self._session = tf.compat.v1.Session(graph=tf.Graph())
        with self._session.graph.as_default():
            loaded = tf.compat.v1.saved_model.load(self._session, ["serve"], str(model))
        self._signatures = loaded.signature_def

    def predict(self, *bodies):
        """Answers JSON requests in the row format as one batch."""
        requests = [json.loads(body, object_hook=_from_json) for body in bodies]
        [name] = {request.get("signature_name", "serving_default") for request in requests}
        signature, feeds = self._signatures[name], {}
        for key, tensor in signature.inputs.items():
            rows = [request["instances"] for request in requests]
            values = ([row[key] if isinstance(row, dict) else row for row in each] for each in rows)
            parts = [np.array(each, _type_of(tensor)) for each in values]
            shape = np.max([part.shape for part in parts], axis=0)
            feeds[tensor.name] = np.concatenate([_padded(part, shape) for part in parts])
        fetches = {key: tensor.name for key, tensor in signature.outputs.items()}
        try:
            outputs = self._session.run(fetches, feeds)
        except tf.errors.InvalidArgumentError as error:
            raise Refused(error.message) from None

        counts = [len(request["instances"]) for request in requests]
        for key, tensor in signature.outputs.items():
            _type_of(tensor)
            if np.shape(outputs[key])[:1] != (sum(counts),):
                raise Refused("Batched output tensor's 0th dimension does not equal the sum")
        rows = [{key: value[n] for key, value in outputs.items()} for n in range(sum(counts))]
        rows = [row if len(row) > 1 else next(iter(row.values())) for row in rows]
        starts = np.cumsum([0, *counts])
        return [
            json.dumps({"predictions": rows[start : start + count]}, default=_to_json)
            for start, count in zip(starts, counts, strict=False)
        ]

    @contextlib.contextmanager
    def listening(self):
        """Yields the port."""
        predict = self.predict

        class Handler(http.server.BaseHTTPRequestHandler):
            def do_POST(self):
                [answer] = predict(self.rfile.read(int(self.headers["Content-Length"])))
                self.send_response(200)
                self.end_headers()
                self.wfile.write(answer.encode())

        with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
            threading.Thread(target=server.serve_forever, args=[0.01]).start()
            try:
                yield server.server_port
            finally:
                server.shutdown()


def _to_json(value):
    return value.decode() if isinstance(value, bytes) else value.tolist()
