"""A restricted unpickler that builds plain containers and arrays of numbers, and runs nothing.

It interprets the opcodes itself, for two reasons: no name in the file is ever imported or called,
and the bytes of arrays stay in the file until they are asked for, so memory stays level.
"""

import math
import pickletools
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import numpy as np

from search_spaces.user_input import check_count, check_file
from treesearch.data import limits
from treesearch.errors import UserError

_LITERALS = frozenset(
    {"INT", "BININT", "BININT1", "BININT2", "LONG", "LONG1", "FLOAT", "BINFLOAT"}
    | {"STRING", "BINSTRING", "SHORT_BINSTRING", "UNICODE", "BINUNICODE", "SHORT_BINUNICODE"}
    | {"BINUNICODE8", "BINBYTES", "SHORT_BINBYTES", "BINBYTES8", "BYTEARRAY8", "NONE"}
)
_IGNORED = frozenset({"PROTO", "FRAME", "READONLY_BUFFER", "STOP"})
_TUPLES = {"EMPTY_TUPLE": 0, "TUPLE1": 1, "TUPLE2": 2, "TUPLE3": 3}
_LONGEST_IN_MEMORY = 256
_NAMES = frozenset(
    {"numpy.dtype", "numpy.ndarray", "_codecs.encode", "collections.OrderedDict"}
    | {"__builtin__.bytes", "builtins.bytes"}
    | {
        f"numpy.{core}.{name}"
        for core in ("core", "_core")
        for name in ("multiarray._reconstruct", "multiarray.scalar", "numeric._frombuffer")
    }
)
_DAMAGE = (ValueError, IndexError, KeyError, TypeError, AttributeError, OverflowError, MemoryError)


@dataclass(frozen=True, slots=True)
class _Name:
    text: str


@dataclass(frozen=True, slots=True)
class _Stored:
    """A long string of bytes or text, by the place of its opcode in the file."""

    position: int


@dataclass(slots=True)
class _Type:
    dtype: np.dtype


@dataclass(slots=True)
class StoredArray:
    """An array whose content is read by `load`."""

    shape: tuple[int, ...] = ()
    dtype: np.dtype | None = None
    fortran_order: bool = False
    content: _Stored | bytes | str = b""

    def load(self, file: IO[bytes]) -> np.ndarray:
        try:
            values = np.frombuffer(_bytes(self.content, file), self.dtype)
            return values.reshape(self.shape, order="F" if self.fortran_order else "C")
        except _DAMAGE as error:
            raise UserError(f"An array in the pickle is damaged ({error}).") from error


def read_pickle(path: Path) -> Any:
    """The pickle's content, with a `StoredArray` in place of each array."""
    check_file(path, limits.PICKLE_BYTES)
    with path.open("rb") as file:
        try:
            return _Machine(file).run()
        except UserError as error:
            raise UserError(f"{path} is refused: {error}") from error
        except _DAMAGE as error:
            raise UserError(f"{path} is not a whole pickle ({error}).") from error


def plain(value: Any, file: IO[bytes]) -> Any:
    """A small value with its arrays as lists and its bytes as text."""
    if isinstance(value, StoredArray):
        return value.load(file).tolist()
    if isinstance(value, _Stored):
        value = _fetch(value, file)
    return value.decode(errors="replace") if isinstance(value, bytes) else value


class _Machine:
    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._stack: list[Any] = []
        self._marks: list[int] = []
        self._memoized = 0
        # A pickle offers every object for reuse. Keeping them all would double the memory.
        reused = (
            key for opcode, key, _ in pickletools.genops(file) if opcode.name.endswith("GET")
        )
        self._memo: dict[Any, Any] = dict.fromkeys(reused)
        file.seek(0)

    def run(self) -> Any:
        stack = self._stack
        for opcode, argument, position in pickletools.genops(self._file):
            name = opcode.name
            if name in _LITERALS:
                long = isinstance(argument, str | bytes | bytearray) and (
                    len(argument) > _LONGEST_IN_MEMORY
                )
                stack.append(_Stored(position or 0) if long else argument)
            elif name not in _IGNORED:
                self._step(name, argument)
        return stack.pop()

    def _step(self, opcode: str, argument: Any) -> None:
        stack = self._stack
        match opcode:
            case "BINGET" | "LONG_BINGET" | "GET":
                stack.append(self._memo[argument])
            case "MEMOIZE" | "BINPUT" | "LONG_BINPUT" | "PUT":
                key = self._memoized if argument is None else argument
                self._memoized += 1
                if key in self._memo:
                    self._memo[key] = stack[-1]
            case "MARK":
                self._marks.append(len(stack))
            case "EMPTY_TUPLE" | "TUPLE1" | "TUPLE2" | "TUPLE3":
                stack.append(tuple(self._pop(_TUPLES[opcode])))
            case "TUPLE":
                stack.append(tuple(self._pop_marked()))
            case "NEWTRUE" | "NEWFALSE":
                stack.append(opcode == "NEWTRUE")
            case "EMPTY_LIST" | "LIST" | "EMPTY_SET":
                stack.append(self._pop_marked() if opcode == "LIST" else [])
            case "APPEND" | "APPENDS" | "ADDITEMS":
                items = self._pop(1) if opcode == "APPEND" else self._pop_marked()
                stack[-1].extend(items)
            case "EMPTY_DICT" | "DICT":
                stack.append(_mapping(self._pop_marked() if opcode == "DICT" else []))
            case "SETITEM" | "SETITEMS":
                items = self._pop(2) if opcode == "SETITEM" else self._pop_marked()
                stack[-1].update(_mapping(items))
            case "GLOBAL" | "STACK_GLOBAL":
                name = ".".join(argument.split() if opcode == "GLOBAL" else self._pop(2))
                if name not in _NAMES:
                    raise _not_plain(name)
                stack.append(_Name(name))
            case "REDUCE":
                function, arguments = self._pop(2)
                stack.append(self._made(function.text.rpartition(".")[2], arguments))
            case "BUILD":
                state = stack.pop()
                _fill(stack[-1], state)
            case _:
                raise _not_plain(f"the instruction {opcode}")

    def _pop(self, count: int) -> list[Any]:
        return [self._stack.pop() for _ in range(count)][::-1]

    def _pop_marked(self) -> list[Any]:
        return self._pop(len(self._stack) - self._marks.pop())

    def _made(self, function: str, arguments: tuple[Any, ...]) -> Any:
        match function, arguments:
            case "dtype", (str(code), *_):
                if (dtype := np.dtype(code)).kind not in "fiubUS":
                    raise _not_plain(f"an array of type {dtype}")
                return _Type(dtype)
            case "_reconstruct", _:
                return StoredArray()
            case "_frombuffer", (content, _Type(dtype), shape, "C" | "F" as order, *_):
                return StoredArray(_shape(shape), dtype, order == "F", content)
            case "scalar", (_Type(dtype), content):
                return np.frombuffer(_bytes(content, self._file), dtype)[0].item()
            case "encode", (text, "latin1"):
                return text if isinstance(text, _Stored) else text.encode("latin1")
            case "bytes", ():
                return b""
            case "OrderedDict", ():
                return {}
        raise _not_plain(f"an unusual call of {function}")


def _fill(target: Any, state: Any) -> None:
    match target, state:
        case _Type(dtype), (_, str(byte_order), *_):
            target.dtype = dtype.newbyteorder(">") if byte_order == ">" else dtype
        case StoredArray(), (_, shape, _Type(dtype), fortran_order, content):
            target.shape, target.dtype = _shape(shape), dtype
            target.fortran_order, target.content = bool(fortran_order), content
        case _:
            raise _not_plain("an object")


def _shape(shape: Any) -> tuple[int, ...]:
    if not all(isinstance(size, int) and size >= 0 for size in shape):
        raise ValueError("bad shape")
    check_count(math.prod(filter(None, shape)), limits.VALUES, "values in an array", "")
    return tuple(shape)


def _mapping(items: list[Any]) -> dict[Any, Any]:
    if not all(isinstance(key, str | bytes | int | float | _Stored) for key in items[::2]):
        raise _not_plain("a key that is neither text nor a number")
    return dict(zip(items[::2], items[1::2], strict=True))


def _fetch(stored: _Stored, file: IO[bytes]) -> Any:
    resume = file.tell()
    file.seek(stored.position)
    _, value, _ = next(pickletools.genops(file))
    file.seek(resume)
    return value


def _bytes(content: Any, file: IO[bytes]) -> bytes:
    value = _fetch(content, file) if isinstance(content, _Stored) else content
    # Protocol 2 and Python 2 keep bytes as text.
    return value.encode("latin1") if isinstance(value, str) else value


def _not_plain(what: str) -> UserError:
    return UserError(
        f"it holds {what}, and loading that could run code. Save it again with only lists, "
        "dictionaries, text, numbers and NumPy arrays of numbers."
    )
