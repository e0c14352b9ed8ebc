"""The plugin's messages.

They are made from descriptors when this is imported, since generated code runs only on a protobuf as new as its generator.
"""

from __future__ import annotations

from pathlib import Path
from types import SimpleNamespace

from google.protobuf import descriptor_pb2, message_factory

SERVICE = "podscale.provider.v1.Provider"

_files = descriptor_pb2.FileDescriptorSet.FromString(Path(__file__).with_name("_wire.binpb").read_bytes()).file
_classes = message_factory.GetMessages(list(_files))

messages = SimpleNamespace(**{name.rpartition(".")[2]: message for name, message in _classes.items()})
responses = {m.name: _classes[m.output_type.lstrip(".")] for file in _files for service in file.service for m in service.method}
