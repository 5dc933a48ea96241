"""A socket client that takes every layout and request number from docs/protocol.md."""

import errno
import re
import socket
import struct
from types import SimpleNamespace

from harness import PATIENCE_S, SOURCE

MANUAL = (SOURCE / "docs" / "protocol.md").read_text()
CODES = dict(u8="B", u16="H", i16="h", u32="I", i32="i", u64="Q", i64="q", f64="d")
REQUESTS = {name: int(number)
            for number, name in re.findall(r"^\| (\d+) \| ([A-Z_]+) \|", MANUAL, re.M)}
BY_CORRELATION_ID = 2**64 - 1
STRUCTURES = {name: (int(size), fields) for name, size, fields in
              re.findall(r"^\| ([a-z_]+) \| (\d+) \| (.*) \|$", MANUAL, re.M)}
# The rest of it is in docs/formats.md.
STRUCTURES["knot"] = 128, ("u64 ticks, i64 realtime_ns, u64 arrival_slope, u32 epoch, u16 flags, "
                           "u8[34] bounds, i64 raw_ns, u8[56] rest")


class Layout:
    """One of the manual's structures, whose size must add up."""

    def __init__(self, size, fields):
        self.fields = []
        self.size = 0
        for kind, count, field in re.findall(r"(\w+)(?:\[(\d+)\])? (\w+)", fields):
            is_bytes = count and kind in ("text", "u8")
            code = struct.Struct(f"<{count}{'s' if is_bytes else CODES[kind]}")
            self.fields.append((field, kind, code, self.size))
            self.size += code.size
        assert self.size == size, fields

    def pack(self, **values):
        data = bytearray(self.size)
        for field, _, code, offset in self.fields:
            value = values.pop(field, None)
            if value is not None:
                value = value.encode() if isinstance(value, str) else value
                code.pack_into(data, offset, *(value if isinstance(value, tuple) else [value]))
        assert not values
        return bytes(data)

    def unpack(self, data):
        assert len(data) == self.size
        record = SimpleNamespace()
        for field, kind, code, offset in self.fields:
            value = code.unpack_from(data, offset)
            if kind == "text":
                value = [value[0][:value[0].index(0)].decode(errors="surrogateescape")]
            setattr(record, field, value[0] if len(value) == 1 else value)
        return record

    def unpack_all(self, data):
        return [self.unpack(data[at:at + self.size]) for at in range(0, len(data), self.size)]


LAYOUTS = SimpleNamespace(**{name: Layout(*row) for name, row in STRUCTURES.items()})


class Refused(Exception):
    """Its text is the errno's name."""

    def __init__(self, status):
        super().__init__(errno.errorcode[-status])


def u64(*values):
    return struct.pack(f"<{len(values)}Q", *values)


def name_of(device):
    return device.encode().ljust(48, b"\0")


def message(request, body=b"", **header):
    header = {"size": len(body), "version": 1, "type": REQUESTS.get(request, request), **header}
    return LAYOUTS.header.pack(**header) + body


def convert_body(device, ticks, **query):
    return name_of(device) + LAYOUTS.query.pack(**query) + u64(*ticks)


def mark_body(device, **mark):
    return name_of(device) + LAYOUTS.new_mark.pack(**{"epoch": 1, **mark})


class Client:
    def __init__(self, runtime_dir):
        self.socket = socket.socket(socket.AF_UNIX)
        # With a timeout, connect() would fail rather than wait while the backlog is full.
        self.socket.connect(str(runtime_dir / "socket"))
        self.socket.settimeout(PATIENCE_S)

    def __enter__(self):
        return self

    def __exit__(self, *unused):
        self.socket.close()

    def _read(self, size):
        data = b""
        while len(data) < size:
            if not (more := self.socket.recv(size - len(data))):
                raise ConnectionResetError
            data += more
        return data

    def receive(self):
        header = LAYOUTS.header.unpack(self._read(LAYOUTS.header.size))
        return header, self._read(header.size)

    def call(self, request, body=b"", **header):
        self.socket.sendall(message(request, body, **header))
        header, reply = self.receive()
        if header.status:
            assert not reply
            raise Refused(header.status)
        return reply

    def host(self):
        return LAYOUTS.host.unpack(self.call("HOST"))

    def devices(self):
        found = []
        while more := LAYOUTS.device_entry.unpack_all(self.call("DEVICES", u64(len(found)))):
            found += more
        return {device.name: device for device in found}

    def dev_time_info(self, device):
        return LAYOUTS.dev_time_info.unpack(self.call("DEV_TIME_INFO", name_of(device)))

    def convert(self, device, ticks, **query):
        reply = self.call("CONVERT", convert_body(device, ticks, **query))
        return LAYOUTS.converted.unpack_all(reply)

    def settle(self, device):
        return LAYOUTS.dev_time_info.unpack(self.call("SETTLE", name_of(device)))

    def knots(self, device, position=0):
        """All of them from a position on, by position."""
        found = {}
        while len(reply := self.call("KNOTS", name_of(device) + u64(position, 2**64 - 1))) > 8:
            position, = struct.unpack_from("<Q", reply)
            for knot in LAYOUTS.knot.unpack_all(reply[8:]):
                found[position] = knot
                position += 1
        return found

    def events(self, device, position, count):
        reply = self.call("EVENTS", name_of(device) + u64(position, count))
        return LAYOUTS.event_sample.unpack_all(reply)

    def lease(self, count=1000):
        return LAYOUTS.lease.unpack(self.call("LEASE", u64(count)))

    def find_lease(self, correlation_id):
        return LAYOUTS.lease.unpack(self.call("FIND_LEASE", u64(correlation_id)))

    def mark(self, device, **mark):
        self.call("MARK", mark_body(device, **mark))

    def find_marks(self, wanted_id, kind=BY_CORRELATION_ID):
        found, after = [], 0
        while True:
            reply = self.call("FIND_MARKS", u64(kind, wanted_id, after))
            found += LAYOUTS.mark.unpack_all(reply[8:])
            after, = struct.unpack_from("<Q", reply)
            if not after:
                return found

    def register(self, name, **counter):
        self.call("REGISTER", LAYOUTS.counter.pack(name=name, **counter))

    def push(self, device, readings):
        self.call("PUSH", name_of(device) + b"".join(
            LAYOUTS.reading.pack(before_ns=before_ns, ticks=ticks, after_ns=after_ns)
            for before_ns, ticks, after_ns in readings))

    def unregister(self, device):
        self.call("UNREGISTER", name_of(device))

    def settle_many(self, *devices):
        """A status and an epoch for each."""
        reply = self.call("SETTLE_MANY", b"".join(map(name_of, devices)))
        return [(each.status, each.epoch) for each in LAYOUTS.settled.unpack_all(reply)]

    def release(self, device):
        self.call("RELEASE", name_of(device))

    def resume(self, device):
        self.call("RESUME", name_of(device))
