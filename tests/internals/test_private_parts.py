"""Each private part that `maskrecords.internals` relies on has a test that carries its name."""

import inspect
import pkgutil
from unittest import mock

import pytest

HANDLERS = "apache_beam.runners.portability.fn_api_runner.worker_handlers"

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
    "apache_beam.transforms.core:get_function_args_defaults": "f",
    "grpc._server:_Server.add_insecure_port": "self address",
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


def test_grpc_servers_get_their_address_through_server_add_insecure_port(monkeypatch):
    import grpc

    from maskrecords.internals.grpc import listening_on_loopback_only

    server = grpc.server(mock.Mock())
    assert type(server) is grpc._server._Server
    # The stand-in opens no port. It returns the address that gRPC would have been given.
    monkeypatch.setattr(type(server), "add_insecure_port", lambda server, address: address)
    with listening_on_loopback_only():
        assert server.add_insecure_port("[::]:0") == "127.0.0.1:0"
    assert server.add_insecure_port("[::]:0") == "[::]:0"


def test_a_portable_result_keeps_its_job_s_id_in_job_id():
    from maskrecords.internals.beam import job_id_of

    result = pkgutil.resolve_name("apache_beam.runners.portability.portable_runner:PipelineResult")
    assert job_id_of(result(None, "job-7", None, None)) == "job-7"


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
