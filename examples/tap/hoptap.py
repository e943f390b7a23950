"""The tap from Python, through libhoptap's C ABI. Copy this file beside your program."""

import ctypes

Id = int | str
Field = int | float | str

_I64, _U64, _F64, _TEXT = 1, 2, 3, 4
_HAS_LINK = 2


class _Point(ctypes.Structure):
    _fields_ = [("name", ctypes.c_char_p), ("number", ctypes.c_uint64), ("signature", ctypes.c_uint64)]


class _Content(ctypes.Union):
    _fields_ = [("number", ctypes.c_uint64), ("real", ctypes.c_double), ("text", ctypes.c_char_p)]


class _Value(ctypes.Structure):
    _fields_ = [("name", ctypes.c_char_p), ("type", ctypes.c_uint32), ("length", ctypes.c_uint32),
                ("content", _Content)]


_library = ctypes.PyDLL("libhoptap.so.1")  # a mark is too short to give up the interpreter's lock for
_library.hoptap_write.argtypes = [ctypes.POINTER(_Point), ctypes.c_uint, ctypes.POINTER(_Value), ctypes.c_size_t]
_library.hoptap_write.restype = None


def _value(name: bytes | None, content: Field) -> _Value:
    if isinstance(content, str):
        text = content.encode()[:255]
        return _Value(name, _TEXT, len(text), _Content(text=text))
    if isinstance(content, float):
        return _Value(name, _F64, 0, _Content(real=content))
    return _Value(name, _I64, 0, _Content(number=content))


def _id(content: Id) -> _Value:
    if isinstance(content, int) and 0 <= content < 2**64:
        return _Value(None, _U64, 0, _Content(number=content))
    return _value(None, str(content))


class Point:
    """A place in the program. Make it once. Its first mark fixes the names and types of its fields."""

    def __init__(self, name: str) -> None:
        self._point = _Point(name.encode())

    def mark(self, id: Id, link: Id | None = None, **fields: Field) -> None:
        """The message `id` is here now, and from here on is known as `link`. Whole fields are signed 64-bit."""
        values = [_id(id)] if link is None else [_id(id), _id(link)]
        values += [_value(name.encode(), content) for name, content in fields.items()]
        flags = 0 if link is None else _HAS_LINK
        _library.hoptap_write(self._point, flags, (_Value * len(values))(*values), len(values))
