"""The only code that knows the Keras backend: compiling, differentiating and updating in place.

There are two modes. On a processor under TensorFlow, Python walks the layers and calls *kernels*, small graphs
that take any shape: nothing is padded, and one trace serves every layer, batch and job. With `STATIC_SHAPES` (a GPU,
or JAX) XLA compiles a whole *program* for each of a few padded shapes.

Kernels and programs take nested tuples, lists and dicts. Leaves that are not arrays are constants of the trace.
"""

import functools
import logging
import threading
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from summexp.errors import UserError
from summexp.models.device import concurrent_kernels, importing_keras

Tensor = Any
Tree = Any


with importing_keras():
    import keras
    import keras_hub as keras_hub
    from keras import ops, tree

    _JAX = keras.backend.backend() == "jax"
    if _JAX:
        import jax

        DEVICE = jax.default_backend()
    elif keras.backend.backend() == "tensorflow":
        import tensorflow as tf

        DEVICE = "gpu" if tf.config.list_logical_devices("GPU") else "cpu"
    else:
        raise UserError(f"KERAS_BACKEND is {keras.backend.backend()}. Set it to tensorflow or jax.")
for _name in ("tensorflow", "absl"):
    logging.getLogger(_name).setLevel(logging.ERROR)

STATIC_SHAPES = _JAX or DEVICE != "cpu"
_workers = ThreadPoolExecutor(concurrent_kernels())
_tracing = threading.RLock()


def kernel(function: Callable[..., Tree]) -> Callable[..., Tree]:
    graph = _traced(function, _graph_for_any_shape)
    return functools.wraps(function)(lambda *arguments: (function if STATIC_SHAPES else graph)(*arguments))


def program(function: Callable[..., Tree]) -> Callable[..., Tree]:
    compiled = fused(function)
    return functools.wraps(function)(lambda *arguments: (compiled if STATIC_SHAPES else function)(*arguments))


def fused(function: Callable[..., Tree]) -> Callable[..., Tree]:
    """Compiled by XLA for each shape, in both modes."""
    return _traced(function, lambda flat, _: _xla(flat))


def in_place(function: Callable[..., Sequence[Tensor]]) -> Callable[..., None]:
    """From `function(values, *tensors) -> new values`, a fused `update(variables, *tensors)`."""

    def assign(variables: Sequence[Any], values: Sequence[Tensor]) -> None:
        for variable, value in zip(variables, values, strict=True):
            variable.assign(value)

    if _JAX:
        compute = _xla(function)
        return lambda variables, *rest: assign(variables, compute([v.value for v in variables], *rest))
    update = _xla(lambda variables, *rest: assign(variables, function(variables, *rest)))
    return lambda variables, *rest: update([v.value for v in variables], *rest)


def vjp(function: Callable[[Tree], Tensor], inputs: Tree) -> tuple[Tensor, Callable[[Tensor], Tree]]:
    """The function's output, and a function from the output's gradient to the gradients of `inputs`."""
    if _JAX:
        output, pull = jax.vjp(function, inputs)
        return output, lambda gradient: pull(gradient)[0]
    with tf.GradientTape(watch_accessed_variables=False) as tape:
        tape.watch(inputs)
        output = function(inputs)
    return output, lambda gradient: tree.map_structure(tf.convert_to_tensor, tape.gradient(output, inputs, gradient))


def take(x: Tensor, indices: Tensor, axis: int = 0) -> Tensor:
    """Keras's `take` adds three operations, to allow negative indices."""
    return ops.take(x, indices, axis=axis) if _JAX else tf.gather(x, indices, axis=axis)


def shape(x: Tensor) -> Sequence[Any]:
    """Keras's `shape` traces four operations for each unknown size."""
    return tf.unstack(tf.shape(x)) if None in tuple(x.shape) else tuple(x.shape)


def each(function: Callable[..., Tree], *arguments: Iterable[Any]) -> list[Tree]:
    """Maps a compiled function whose work is too small to keep all cores busy. No gradient passes through."""
    rows = list(zip(*arguments, strict=True))
    return list((map if STATIC_SHAPES or len(rows) == 1 else _workers.map)(lambda row: function(*row), rows))


def to_device(value: Tree) -> Tree:
    """Converts arrays once that many kernels will take."""
    arrays: list[Tensor] = []
    return _put_arrays(_take_arrays(value, arrays), iter(arrays))


def _xla(function: Callable[..., Tree]) -> Callable[..., Tree]:
    return jax.jit(function) if _JAX else tf.function(function, jit_compile=True, autograph=False)


def _graph_for_any_shape(function: Callable[..., Tree], arrays: list[Tensor]) -> Callable[..., Tree]:
    specs = [tf.TensorSpec([None] * len(array.shape), array.dtype) for array in arrays]
    graph = tf.function(function, autograph=False).get_concrete_function(*specs)
    # The public call binds each argument to the signature again, which takes four times as long as a small kernel.
    return lambda *tensors: graph._call_flat(list(tensors), graph.captured_inputs)


def _traced(function: Callable[..., Tree], compile_flat: Callable[..., Callable[..., Tree]]) -> Callable[..., Tree]:
    """Keeps one compiled function for each structure of arguments. It holds none of the arguments' arrays."""
    compiled: dict[Hashable, Callable[..., Tree]] = {}

    def call(*arguments: Tree) -> Tree:
        arrays: list[Tensor] = []
        outline = _take_arrays(arguments, arrays)
        with _tracing:
            if outline not in compiled:
                compiled[outline] = compile_flat(lambda *flat: function(*_put_arrays(outline, iter(flat))), arrays)
        return compiled[outline](*arrays)

    return call


def _take_arrays(value: Tree, arrays: list[Tensor]) -> tuple[Any, Any]:
    """Moves the arrays to a list and returns a hashable outline of the rest."""
    if isinstance(value, dict):
        return dict, tuple((key, _take_arrays(value[key], arrays)) for key in sorted(value))
    if isinstance(value, list | tuple):
        return type(value), tuple(_take_arrays(item, arrays) for item in value)
    if hasattr(value, "dtype"):
        arrays.append(value if ops.is_tensor(value) else ops.convert_to_tensor(value))
        return "array", (arrays[-1].dtype, value.ndim)
    return "constant", value


def _put_arrays(outline: tuple[Any, Any], arrays: Iterator[Tensor]) -> Tree:
    kind, content = outline
    if kind == "array":
        return next(arrays)
    if kind == "constant":
        return content
    if kind is dict:
        return {key: _put_arrays(item, arrays) for key, item in content}
    items = [_put_arrays(item, arrays) for item in content]
    return kind(*items) if hasattr(kind, "_fields") else kind(items)
