"""Each library behind one interface. Only MLX has to be installed."""

from argparse import ArgumentParser
from collections.abc import Callable
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from typing import Any, Protocol, cast

import mlx.core as mx

import mlx_argred

from .cases import Case
from .stock import history_for, partition, stock_op

INTERFACES = ("eager", "compiled", "vmapped")

# Takes the library's array, and returns one array or the pair (values, indices).
Function = Callable[[Any], Any]


# The ops whose arguments are not a case's `axis` and `k`. The last two take the last axis.
_CALLS: dict[str, Callable[..., Any]] = {
    "top_logprobs": lambda a, k, axis: mlx_argred.top_logprobs(a, k, axis),
    "route": lambda a, k, axis: mlx_argred.route(a, k, normalize=True),
    "penalize": lambda a, k, axis: mlx_argred.penalize(
        a, history_for(a, k), repetition=1.25, presence=0.5
    ),
}


class Library(Protocol):
    name: str
    on_gpu: bool

    def function(self, case: Case) -> Function | None:
        """The library's way to solve `case`, if it has one."""

    def load(self, case: Case, copies: int) -> list[Any]:
        """Separate copies of the case's input."""

    def noise(self, case: Case) -> Any:
        """Some input like the case's, made the quickest way."""

    def wait(self, result: Any) -> object: ...


class Mlx:
    def __init__(self, interface: str = "eager") -> None:
        self.name = "MLX"
        self.on_gpu = mx.default_device() == mx.gpu
        self.interface = interface

    def op(self, case: Case) -> Callable[..., Any]:
        return stock_op(case.op)

    def function(self, case: Case) -> Function | None:
        function = partial(self.op(case), **case.arguments)
        if self.interface == "vmapped":
            axes = [axis % len(case.shape) for axis in case.axes]
            mapped = next(axis for axis in range(len(case.shape)) if axis not in axes)
            within = tuple(axis - (axis > mapped) for axis in axes)
            return mx.vmap(partial(function, axis=within if len(within) > 1 else within[0]), mapped)
        # Unless it is captured, the random state's whole graph would be replayed at every call.
        state = mx.random.state if case.op.startswith("sample") else None
        return mx.compile(function, state, state) if self.interface == "compiled" else function

    def load(self, case: Case, copies: int) -> list[Any]:
        arrays = [case.make_input() for _ in range(copies)]
        mx.eval(arrays)
        return arrays

    def noise(self, case: Case) -> Any:
        return case.make_input()

    def wait(self, result: Any) -> None:
        mx.eval(result)


class Ours(Mlx):
    def __init__(self, interface: str = "eager") -> None:
        super().__init__(interface)
        self.name = "ours"

    def op(self, case: Case) -> Callable[..., Any]:
        return _CALLS.get(case.op) or cast(Callable[..., Any], getattr(mlx_argred, case.op))


class NumPy:
    """NumPy, or CuPy under its name."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.on_gpu = name == "CuPy"
        self.module = import_module(name.lower())

    def function(self, case: Case) -> Function | None:
        op = getattr(self.module, case.op, None)
        if case.op == "argtopk" and not self.on_gpu:  # CuPy's argpartition is a full sort
            op = partial(partition, self.module.argpartition)
        if op is None or case.dtype == mx.bfloat16 or case.options:
            return None
        if self.on_gpu and case.shape[:-1] == (1,):  # CuPy splits a row only when it has no axis
            return lambda a: op(a).reshape(1)
        return partial(op, **case.arguments)

    def load(self, case: Case, copies: int) -> list[Any]:
        first = self.module.array(import_module("numpy").asarray(case.make_input()))
        return [first, *(first.copy() for _ in range(copies - 1))]

    def noise(self, case: Case) -> Any:
        return self.load(case, 1)[0]

    def wait(self, result: Any) -> None:
        if self.on_gpu:
            self.module.cuda.runtime.deviceSynchronize()


class PyTorch:
    def __init__(self, on_gpu: bool) -> None:
        self.name = "PyTorch"
        self.on_gpu = on_gpu
        self.torch = import_module("torch")
        self.device = "cpu" if not on_gpu else "mps" if mx.metal.is_available() else "cuda"

    def function(self, case: Case) -> Function | None:
        if case.op in _CALLS or dict(case.options).keys() - {"sorted"}:
            return None
        if case.k is not None:
            return partial(self.torch.topk, k=case.k, dim=case.axis, **dict(case.options))
        name = {"max": "amax", "min": "amin"}.get(case.op, case.op.removesuffix("_with_indices"))
        op = None if name == "prod" and len(case.axes) > 1 else getattr(self.torch, name, None)
        return None if op is None else partial(op, dim=case.axis)

    def load(self, case: Case, copies: int) -> list[Any]:
        raw = bytearray(memoryview(cast(Any, case.make_input().view(mx.uint8))))
        host = self.torch.frombuffer(raw, dtype=getattr(self.torch, case.dtype_name))
        return [host.reshape(case.shape).to(self.device, copy=True) for _ in range(copies)]

    def noise(self, case: Case) -> Any:
        numbers = self.torch.rand(case.shape, device=self.device).mul_(100)
        return numbers.to(getattr(self.torch, case.dtype_name))

    def wait(self, result: Any) -> None:
        if self.on_gpu:
            getattr(self.torch, self.device).synchronize()


def use_device(parser: ArgumentParser, name: str | None) -> None:
    if name == "gpu" and not mx.is_available(mx.Device(mx.gpu)):
        parser.error("MLX has no GPU backend here")
    if name:
        mx.set_default_device(getattr(mx, name))


def installed_peers(interface: str) -> list[Library]:
    """Stock MLX first, then whatever else is here."""
    on_gpu = mx.default_device() == mx.gpu
    peers: list[Library] = [Mlx(interface)]
    if find_spec("torch"):
        peers.append(PyTorch(on_gpu))
    if on_gpu and find_spec("cupy"):
        peers.append(NumPy("CuPy"))
    if find_spec("numpy"):
        peers.append(NumPy("NumPy"))
    return peers
