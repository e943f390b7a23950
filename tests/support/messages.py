"""Builds the messages of the shipped protocols."""

import struct

NS = 10**9


def fix(*fields, begin="FIX.4.4"):
    """A whole FIX message from (tag, value) pairs, starting with tag 35. A value may be bytes."""
    body = b"".join(b"%d=%s\x01" % (tag, value if isinstance(value, bytes) else str(value).encode())
                    for tag, value in fields)
    message = b"8=%s\x019=%d\x01%s" % (begin.encode(), len(body), body)
    return message + b"10=%03d\x01" % (sum(message) % 256)


def fix_order(seq, cl_ord_id, *more, sender="FIRM", target="VENUE", kind="D"):
    return fix((35, kind), (49, sender), (56, target), (34, seq), (11, cl_ord_id), *more)


def fix_report(seq, cl_ord_id, *more, exec_type="0", sender="VENUE", target="FIRM"):
    return fix_order(seq, cl_ord_id, (150, exec_type), *more, sender=sender, target=target, kind="8")


def itch(kind, body, since_midnight_ns=0, locate=1):
    return struct.pack(">cHH", kind.encode(), locate, 0) + since_midnight_ns.to_bytes(6, "big") + body


def itch_add(order_ref, symbol="ZVZZT", price=1002500, quantity=100, **header):
    return itch("A", struct.pack(">QcI8sI", order_ref, b"B", quantity, symbol.ljust(8).encode(), price), **header)


def itch_delete(order_ref, **header):
    return itch("D", struct.pack(">Q", order_ref), **header)


def moldudp64(seq, messages=(), session="SESSION001"):
    """With no messages, a heartbeat that names the next number."""
    header = struct.pack(">10sQH", session.ljust(10).encode(), seq, len(messages))
    return header + b"".join(struct.pack(">H", len(message)) + message for message in messages)


def soup(kind, body=b""):
    return struct.pack(">Hc", len(body) + 1, kind.encode()) + body


def soup_login(user="TRADER", password="opensesame"):
    return soup("L", f"{user:6}{password:10}{'':10}{1:20}".encode())


def soup_accepted(next_seq=1):
    return soup("A", f"SESSION001{next_seq:20}".encode())


def ouch42_enter(token):
    return soup("U", struct.pack(">c14scI8sII4s3sI2s", b"O", token.ljust(14).encode(), b"B", 100, b"ZVZZT   ",
                                 1002500, 0, b"FIRM", b"YPN", 0, b"NR"))


def ouch42_accepted(token, order_ref=1, since_midnight_ns=0):
    return soup("S", struct.pack(">cQ14scI8sII4scQ2sI3s", b"A", since_midnight_ns, token.ljust(14).encode(), b"B", 100,
                                 b"ZVZZT   ", 1002500, 0, b"FIRM", b"Y", order_ref, b"PN", 0, b"NL "))


def ouch50_enter(user_ref):
    return soup("U", struct.pack(">cIcI8sQ5s14sH", b"O", user_ref, b"B", 100, b"ZVZZT   ", 1002500, b"0YPNN",
                                 b"ORDER".ljust(14), 0))


def ouch50_accepted(user_ref, order_ref=1, since_midnight_ns=0):
    return soup("S", struct.pack(">cQIcI8sQ2sQ4s14sH", b"A", since_midnight_ns, user_ref, b"B", 100, b"ZVZZT   ",
                                 1002500, b"0Y", order_ref, b"PNNL", b"ORDER".ljust(14), 0))


def iex_trade(trade_id, time_ns=0, symbol="ZIEXT"):
    return struct.pack("<cBq8sIqQ", b"T", 0, time_ns, symbol.ljust(8).encode(), 100, 990500, trade_id)


def iextp(seq, messages=(), send_time_ns=0, session=1):
    payload = b"".join(struct.pack("<H", len(message)) + message for message in messages)
    header = struct.pack("<BxHIIHHQQq", 1, 0x8004, 1, session, len(payload), len(messages), 0, seq, send_time_ns)
    return header + payload


def pitch_time(seconds):
    return struct.pack("<BBI", 6, 0x20, seconds)


def pitch_delete(order_id, offset_ns=0):
    return struct.pack("<BBIQ", 14, 0x29, offset_ns, order_id)


def pitch(seq, messages=(), unit=1):
    payload = b"".join(messages)
    return struct.pack("<HBBI", 8 + len(payload), len(messages), unit, seq) + payload


def boe(kind, body=b"", seq=0, unit=0):
    return struct.pack("<HHBBI", 0xBABA, 8 + len(body), kind, unit, seq) + body


def xdp(seq, messages=(), send_time_ns=0):
    """`messages` are (type, body) pairs."""
    payload = b"".join(struct.pack("<HH", 4 + len(body), kind) + body for kind, body in messages)
    return struct.pack("<HBBIII", 16 + len(payload), 11, len(messages), seq, *divmod(send_time_ns, NS)) + payload


def sbe(template, root, rest=b"", schema=1, version=0, order="<"):
    return struct.pack(order + "4H", len(root), template, schema, version) + root + rest


def sofh(message, order="<"):
    return struct.pack(">IH", 6 + len(message), 0xEB50 if order == "<" else 0x5BE0) + message


def mdp3(seq, messages, send_time_ns=0):
    return struct.pack("<IQ", seq, send_time_ns) + b"".join(struct.pack("<H", 2 + len(m)) + m for m in messages)


def tap_text(text):
    return bytes([len(text.encode())]) + text.encode()


def tap_record(kind, body, flags=0):
    return struct.pack("<BBH", kind, flags, 4 + len(body)) + body


def tap_mark(point, time_ns, mark_id, link=None):
    ids = [tap_text(part) if isinstance(part, str) else struct.pack("<Q", part)
           for part in (mark_id, link) if part is not None]
    flags = isinstance(mark_id, str) + 2 * (link is not None) + 4 * isinstance(link, str)
    return tap_record(4, struct.pack("<IQ", point, time_ns) + b"".join(ids), flags)


def tap(seq, marks, host="trader", process="strategy", run=1):
    """A tap datagram. Each mark is (point name, time_ns, id) or (point name, time_ns, id, link)."""
    points = list(dict.fromkeys(name for name, *_ in marks))
    records = [tap_record(1, struct.pack("<II", run, 100) + tap_text(host) + tap_text(process) + tap_text("1")),
               tap_record(3, struct.pack("<IQ", run, 0) + tap_text("main"))]
    records += [tap_record(2, struct.pack("<I", n) + tap_text(name) + b"\0") for n, name in enumerate(points)]
    records += [tap_mark(points.index(name), *rest) for name, *rest in marks]
    return struct.pack("<4sHHQQ", b"HTAP", 1, 24, run, seq) + b"".join(records)
