"""Writes Wikipedia edits to a topic, or reads results from one, with Confluent's client.

    client.py write|read FORMAT BROKERS REGISTRY TOPIC

Both use JSON Lines on the standard streams. Nothing here shares code with the product.
"""

import importlib
import json
import sys
import tempfile
from collections.abc import Callable
from datetime import datetime, timezone
from pathlib import Path
from types import ModuleType
from typing import Any

import grpc_tools
from confluent_kafka import Consumer, KafkaError, KafkaException, Producer
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer, AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONDeserializer, JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufDeserializer, ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext
from google.protobuf.json_format import ParseDict
from google.protobuf.message import Message
from google.protobuf.timestamp_pb2 import Timestamp
from grpc_tools import protoc

Object = dict[str, Any]
Writer = Callable[[Object, SerializationContext], bytes]
Reader = Callable[[bytes, SerializationContext], Any]

BY_TOPIC = {"subject.name.strategy.type": "TOPIC"}
USER = {"name": "user", "type": "string"}
EDIT = [
    {"name": "time", "type": {"type": "long", "logicalType": "timestamp-millis"}},
    {"name": "channel", "type": "string"},
    {"name": "countryIsoCode", "type": ["null", "string"], "default": None},
    {"name": "isMinor", "type": "boolean"},
    {"name": "page", "type": ["string", "null"]},
    USER,
    {"name": "delta", "type": "int"},
]


def compiled(name: str, text: str) -> ModuleType:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, name + ".proto").write_text(text, encoding="utf-8")
        known = Path(grpc_tools.__file__).with_name("_proto")
        arguments = ["protoc", f"-I{folder}", f"-I{known}", f"--python_out={folder}", name + ".proto"]
        if protoc.main(arguments) != 0:
            sys.exit(f"protoc refuses:\n{text}")
        sys.path.append(folder)
        return importlib.import_module(name + "_pb2")


def avro_writers(registry: SchemaRegistryClient) -> tuple[Writer, Writer]:
    def serializer(name: str, fields: list[Object]) -> AvroSerializer:
        return AvroSerializer(registry, json.dumps({"type": "record", "name": name, "fields": fields}), conf=BY_TOPIC)

    # Two versions of the schema share the topic.
    is_robot = {"name": "isRobot", "type": "boolean", "default": False}
    versions = [serializer("Edit", EDIT), serializer("Edit", [is_robot, *EDIT])]

    def value(edit: Object, context: SerializationContext) -> bytes:
        return versions[edit["delta"] % 2]({**edit, "time": datetime.fromisoformat(edit["time"])}, context)

    return serializer("Editor", [USER]), value


def protobuf_writers(registry: SchemaRegistryClient) -> tuple[Writer, Writer]:
    def writer(kind: type[Message]) -> Writer:
        serialize = ProtobufSerializer(kind, registry, BY_TOPIC)
        return lambda edit, context: serialize(ParseDict(edit, kind(), ignore_unknown_fields=True), context)

    module = compiled("edit", Path(__file__).with_name("edit.proto").read_text(encoding="utf-8"))
    return writer(module.Editor), writer(module.Edit)


def json_writers(registry: SchemaRegistryClient) -> tuple[Writer, Writer]:
    def serializer(title: str) -> JSONSerializer:
        return JSONSerializer(json.dumps({"title": title, "type": "object"}), registry, conf=BY_TOPIC)

    return serializer("Editor"), serializer("Edit")


def write(form: str, brokers: str, registry: SchemaRegistryClient, topic: str) -> None:
    key, value = {"avro": avro_writers, "protobuf": protobuf_writers, "json_schema": json_writers}[form](registry)
    failures: list[KafkaError] = []

    def on_delivery(error: KafkaError | None, _: object) -> None:
        if error:
            failures.append(error)

    producer = Producer({"bootstrap.servers": brokers, "enable.idempotence": True, "on_delivery": on_delivery})
    keys: dict[str, bytes] = {}
    for line in sys.stdin.buffer:
        edit = json.loads(line)
        if edit["user"] not in keys:
            keys[edit["user"]] = key({"user": edit["user"]}, SerializationContext(topic, MessageField.KEY))
        producer.produce(topic, value(edit, SerializationContext(topic, MessageField.VALUE)), keys[edit["user"]])
    if producer.flush(60) or failures:
        sys.exit(f"not all was written: {failures[:1]}")


def reader(form: str, registry: SchemaRegistryClient, subject: str, message: str) -> Reader:
    if form == "avro":
        return AvroDeserializer(registry, conf=BY_TOPIC)
    schema = registry.get_latest_version(subject).schema.schema_str
    if form == "json_schema":
        return JSONDeserializer(schema, conf=BY_TOPIC)  # it validates each record
    return ProtobufDeserializer(getattr(compiled(message.lower(), schema), message), BY_TOPIC)


def plain(value: Any) -> Any:
    """Converts what the deserializers give into values that json.dumps can write."""
    if isinstance(value, Timestamp):
        return value.ToDatetime(timezone.utc)
    if isinstance(value, datetime):
        return value.strftime("%Y-%m-%dT%H:%M:%S.%f").rstrip("0").rstrip(".") + "Z"
    if isinstance(value, Message):
        return {field.name: member for field, member in value.ListFields()}
    return list(value)


def read(form: str, brokers: str, registry: SchemaRegistryClient, topic: str) -> None:
    key = reader(form, registry, topic + "-key", "Key")
    value = reader(form, registry, topic + "-value", "Result")
    consumer = Consumer({
        "bootstrap.servers": brokers,
        "group.id": topic + "-reader",
        "auto.offset.reset": "earliest",
        "enable.auto.commit": False,
        "isolation.level": "read_committed",
        "enable.partition.eof": True,
    })
    unread = set(consumer.list_topics(topic, 30).topics[topic].partitions)
    consumer.subscribe([topic])
    while unread:
        record = consumer.poll(60)
        if record is None:
            sys.exit("the topic's end has not come")
        if record.error() and record.error().code() == KafkaError._PARTITION_EOF:
            unread.discard(record.partition())
        elif record.error():
            raise KafkaException(record.error())
        else:
            pair = [
                key(record.key(), SerializationContext(topic, MessageField.KEY)),
                value(record.value(), SerializationContext(topic, MessageField.VALUE)),
            ]
            print(json.dumps(pair, default=plain))
    consumer.close()


if __name__ == "__main__":
    command, form, brokers, url, topic = sys.argv[1:]
    {"write": write, "read": read}[command](form, brokers, SchemaRegistryClient({"url": url}), topic)
