"""Each private part that `maskrecords.internals` relies on has a test that carries its name."""

import inspect
import pkgutil
from unittest import mock

import pytest

HANDLERS = "apache_beam.runners.portability.fn_api_runner.worker_handlers"
S3 = "apache_beam.io.aws.clients.s3"

# What is called or overridden, with the first parameters that `internals` counts on.
CALLABLES = {
    "apache_beam.options.pipeline_options:PipelineOptions._add_argparse_args": "parser",
    f"{HANDLERS}:WorkerHandler.register_environment": "urn payload_type",
    f"{HANDLERS}:GrpcWorkerHandler": "state provision_info grpc_server",
    f"{HANDLERS}:GrpcWorkerHandler.host_from_worker": "self",
    f"{HANDLERS}:GrpcWorkerHandler.start_worker": "self",
    f"{HANDLERS}:GrpcWorkerHandler.stop_worker": "self",
    "apache_beam.runners.worker.sdk_worker:SdkHarness": "control_address credentials worker_id",
    "apache_beam.runners.worker.sdk_worker:SdkHarness.run": "self",
    f"{S3}.messages:UploadPartRequest": "bucket object upload_id part_number bytes",
    "grpc._server:_Server.add_insecure_port": "self address",
}
# The messages of the S3 client, with the fields that `internals` reads.
S3_MESSAGES = {
    "S3ClientError": {"message": "refused", "code": 403},
    "UploadPartResponse": {"etag": "tag", "part_number": 1},
    "CompleteMultipartUploadRequest": {"bucket": "b", "object": "o", "upload_id": "u", "parts": []},
}


def parameters(function):
    return list(inspect.signature(function).parameters)


@pytest.mark.parametrize("name", CALLABLES)
def test_it_takes_the_same_parameters(name):
    expected = CALLABLES[name].split()
    assert parameters(pkgutil.resolve_name(name))[: len(expected)] == expected


def test_beam_keeps_the_file_systems_options_in_pipeline_options(monkeypatch):
    file_systems = pkgutil.resolve_name("apache_beam.io.filesystems:FileSystems")
    monkeypatch.setattr(file_systems, "_pipeline_options", None)
    file_systems.set_options(options := object())
    assert file_systems._pipeline_options is options


def test_beam_starts_a_subprocess_sdk_with_its_control_address_and_worker_id(monkeypatch):
    from apache_beam.portability import python_urns
    from apache_beam.portability.api import beam_runner_api_pb2

    from maskrecords.internals.beam import start_local_workers_with

    handler_class = pkgutil.resolve_name(f"{HANDLERS}:WorkerHandler")
    monkeypatch.setattr(handler_class, "_registered_environments", {})
    started = []
    start_local_workers_with(lambda *arguments: started.append(arguments))
    environment = beam_runner_api_pb2.Environment(urn=python_urns.SUBPROCESS_SDK, payload=b"sh")
    handler = handler_class.create(environment, None, None, mock.Mock(control_port=1234))
    handler.start_worker()
    assert started == [("127.0.0.1:1234", handler.worker_id)]


@pytest.mark.parametrize(
    "method", ["get_object_metadata", "list", "upload_part", "complete_multipart_upload"]
)
def test_beam_s3_client_has_the_method(method):
    # Another test may have put our subclass in the client's place.
    classes = pkgutil.resolve_name(f"{S3}.boto3_client:Client").__mro__
    beams_own = next(each for each in classes if each.__module__.startswith("apache_beam"))
    assert parameters(getattr(beams_own, method)) == ["self", "request"]


@pytest.mark.parametrize("name", S3_MESSAGES)
def test_beam_s3_message_has_the_fields(name):
    fields = S3_MESSAGES[name]
    message = pkgutil.resolve_name(f"{S3}.messages:{name}")(**fields)
    assert {field: getattr(message, field) for field in fields} == fields


def test_beam_s3io_looks_up_boto3_client_for_each_connection(monkeypatch):
    s3io = pkgutil.resolve_name("apache_beam.io.aws.s3io")
    assert s3io.boto3_client is pkgutil.resolve_name(f"{S3}.boto3_client")
    monkeypatch.setattr(s3io.boto3_client, "Client", lambda options: "replaced")
    assert s3io.S3IO(options={}).client == "replaced"


def test_beam_does_not_retry_a_permanent_exception():
    retry = pkgutil.resolve_name("apache_beam.utils.retry")
    assert not retry.retry_on_server_errors_filter(retry.PermanentException())


def test_grpc_servers_get_their_address_through_server_add_insecure_port(monkeypatch):
    import grpc

    from maskrecords.internals.grpc import listen_on_loopback_only

    server = grpc.server(mock.Mock())
    assert type(server) is grpc._server._Server
    # The stand-in opens no port. It returns the address that gRPC would have been given.
    monkeypatch.setattr(type(server), "add_insecure_port", lambda server, address: address)
    listen_on_loopback_only()
    assert server.add_insecure_port("[::]:0") == "127.0.0.1:0"


@pytest.mark.slow
def test_tensorflow_lists_the_traces_of_a_loaded_function_in_concrete_functions(tmp_path):
    import tensorflow as tf

    from maskrecords.internals.tensorflow import first_trace

    module = tf.Module()
    module.double = tf.function(lambda x: 2 * x, [tf.TensorSpec([3])], autograph=False)
    tf.saved_model.save(module, str(tmp_path))
    trace = first_trace(tf.saved_model.load(str(tmp_path)).double)
    assert isinstance(trace, tf.types.experimental.ConcreteFunction)
    assert trace.structured_input_signature[0][0].shape == [3]
    assert first_trace(trace) is trace
