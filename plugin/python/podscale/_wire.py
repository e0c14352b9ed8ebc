"""The plugin's protobuf messages.

The classes are built from descriptors at import time. Generated code would only run with a protobuf library that is at
least as new as its generator.
"""

from __future__ import annotations

from pathlib import Path
from types import SimpleNamespace

from google.protobuf import descriptor_pb2, message_factory

SERVICE = "podscale.provider.v1.Provider"

_files = descriptor_pb2.FileDescriptorSet.FromString(Path(__file__).with_name("_wire.binpb").read_bytes()).file
_classes = message_factory.GetMessages(list(_files))

messages = SimpleNamespace(**{name.rpartition(".")[2]: message for name, message in _classes.items()})
# The class of each call's response, by the name of the call.
responses = {
    method.name: _classes[method.output_type.lstrip(".")]
    for file in _files
    for service in file.service
    for method in service.method
}
