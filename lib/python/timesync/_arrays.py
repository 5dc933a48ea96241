"""Memory for the batch calls. NumPy is imported only for a caller who has passed its arrays."""

from __future__ import annotations

import array
from typing import Any

from ._abi import INT64_MIN, UINT64_MAX
from ._arguments import NO_FLOATS, datetime64_ns, is_many, time_ns, uint64

# Type codes, which array and NumPy share.
TICKS, TIMES = "Q", "q"
# What the library puts in place of an element that fails.
_FAILED = {TICKS: UINT64_MAX, TIMES: INT64_MIN}


def _list_of(values: Any, kind: str, name: str) -> Any:
    items = values if isinstance(values, (list, tuple, array.array)) else list(values)
    try:
        return array.array(kind, items)
    except (TypeError, OverflowError):
        read: Any = uint64 if kind == TICKS else time_ns
        return array.array(kind, (read(item, f"element {index} of {name}")
                                  for index, item in enumerate(items)))


class ListBatch:
    """Any iterables, answered with lists."""

    def __init__(self, kind: str, **named: Any) -> None:
        self.inputs = [_list_of(values, kind, name) for name, values in named.items()]
        self.count = len(self.inputs[0])
        if any(len(values) != self.count for values in self.inputs):
            raise ValueError(f"{' and '.join(named)} differ in length")

    def column(self, kind: str, out: Any = None) -> Any:
        if out is not None:
            raise TypeError("out is only for ticks that are a NumPy array")
        return array.array(kind, bytes(8 * self.count))

    @staticmethod
    def address(column: Any) -> int:
        return int(column.buffer_info()[0])

    @staticmethod
    def first_failed(column: Any, kind: str) -> int:
        return int(column.index(_FAILED[kind]))

    @staticmethod
    def answer(column: Any, kind: str, out: Any = None) -> Any:
        return column.tolist()


def _wrong_dtype(dtype: Any, name: str) -> TypeError:
    advice = {"f": f": {NO_FLOATS}; for a column with gaps, have pandas read it as UInt64",
              "M": "; to_ticks() takes times"}.get(dtype.kind, "; convert it with astype()")
    return TypeError(f"{name} must be integers, not an array of {dtype}{advice}")


def _pandas_kind(values: Any) -> str:
    """The kind of a pandas type that NumPy lacks, if all the columns are of that kind."""
    import numpy

    if not hasattr(values, "isna"):
        return ""
    dtypes = list(values.dtypes) if values.ndim == 2 else [values.dtype]
    kinds = {dtype.kind for dtype in dtypes}
    is_numpys = all(isinstance(dtype, numpy.dtype) for dtype in dtypes)
    return "" if is_numpys or len(kinds) > 1 else str(kinds.pop())


def _array_of(values: Any, kind: str, name: str) -> tuple[Any, Any]:
    """Gives 64-bit integers, and which of them are missing or None."""
    import numpy

    missing = None
    if hasattr(values, "compressed") and values.mask.any():
        raise ValueError(f"masked {name} have no time; pass {name}.compressed()")
    pandas_kind = _pandas_kind(values)
    # Left to itself, pandas would go through floats or objects.
    if pandas_kind in ("i", "u"):
        missing = numpy.asarray(values.isna())
        values = values.to_numpy(f"{pandas_kind}8", na_value=0)
    elif pandas_kind == "M":
        values = values.to_numpy("datetime64[ns]")
    given = numpy.asarray(values)
    if kind == TIMES and given.dtype.kind == "M":
        missing, given = numpy.isnat(given), datetime64_ns(given, name)
    if given.dtype.kind not in "iu":
        raise _wrong_dtype(given.dtype, name)
    return (numpy.require(given, f"{given.dtype.kind}8", ["C_CONTIGUOUS", "ALIGNED"]),
            missing if missing is not None and missing.any() else None)


class NumpyBatch:
    """Arrays of one shape. One that is contiguous, whole and of 64-bit integers is not copied."""

    def __init__(self, kind: str, **named: Any) -> None:
        import numpy

        read = [_array_of(values, kind, name) for name, values in named.items()]
        self.inputs = [values for values, _ in read]
        self.shape = self.inputs[0].shape
        if any(values.shape != self.shape for values in self.inputs):
            raise ValueError(f"{' and '.join(named)} differ in shape")
        gaps = [missing for _, missing in read if missing is not None]
        # The library sees only the elements that are there.
        self.present: Any = ~numpy.any(gaps, axis=0) if gaps else None
        if gaps:
            self.inputs = [values[self.present] for values in self.inputs]
        self.count = self.inputs[0].size

    def column(self, kind: str, out: Any = None) -> Any:
        import numpy

        if out is not None:
            self._check_out(out)
        if out is None or self.present is not None:
            return numpy.empty(self.inputs[0].shape, numpy.int64 if kind == TIMES else numpy.uint64)
        return out

    def _check_out(self, out: Any) -> None:
        import numpy

        if not (isinstance(out, numpy.ndarray) and out.dtype == numpy.int64
                and out.shape == self.shape and out.flags.carray):
            raise ValueError("out must be a writable, contiguous int64 array shaped like the ticks")
        shifted = self.address(out) != self.address(self.inputs[0])
        if shifted and numpy.may_share_memory(out, self.inputs[0]):
            raise ValueError("out may be the ticks' own memory, but must not overlap it in part")

    @staticmethod
    def address(column: Any) -> int:
        return int(column.ctypes.data)

    def first_failed(self, column: Any, kind: str) -> int:
        index = column.argmin() if kind == TIMES else column.argmax()
        return int(index if self.present is None else self.present.ravel().nonzero()[0][index])

    def answer(self, column: Any, kind: str, out: Any = None) -> Any:
        import numpy

        if self.present is None:
            return column
        whole = numpy.empty(self.shape, column.dtype) if out is None else out
        whole.fill(_FAILED[kind])
        whole[self.present] = column
        return whole


def batch_of(kind: str, **named: Any) -> ListBatch | NumpyBatch:
    """The keywords name the arguments in messages."""
    for name, values in named.items():
        if not is_many(values):
            raise TypeError(f"{name} must be a list or an array here, not one "
                            f"{type(values).__name__}")
    if all(hasattr(values, "__array__") for values in named.values()):
        return NumpyBatch(kind, **named)
    return ListBatch(kind, **named)
