"""The only code that knows the Keras backend: compiling, differentiating and updating in place.

There are two modes. On a processor under TensorFlow, Python walks the layers and calls *kernels*, small graphs
that take any shape: nothing is padded, and one trace serves every layer, batch and job. With `STATIC_SHAPES` (a GPU,
or JAX) XLA compiles a whole *program* for each of a few padded shapes.

Kernels and programs take nested tuples and lists. Leaves that are not arrays are constants of the trace. Called
during another's trace, they become part of it.
"""

import ctypes
import functools
import subprocess
import threading
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, ParamSpec, TypeAlias, TypeVar, cast

import numpy as np
import optree

from summexp.engine.process import concurrent_kernels, configure_libraries
from summexp.errors import UserError

configure_libraries()

import keras as keras  # noqa: E402
from keras import ops as ops  # noqa: E402

Tensor: TypeAlias = Any  # of TensorFlow or JAX, which share no type
P = ParamSpec("P")
R = TypeVar("R")

_JAX = keras.backend.backend() == "jax"
if _JAX:
    import jax

    DEVICE = jax.default_backend()
elif keras.backend.backend() == "tensorflow":
    import tensorflow as tf

    tf.get_logger().setLevel("ERROR")  # it takes each new shape of an XLA function for a mistake
    DEVICE = "gpu" if tf.config.list_logical_devices("GPU") else "cpu"
else:
    raise UserError(f"KERAS_BACKEND is {keras.backend.backend()}. Set it to tensorflow or jax.")

STATIC_SHAPES = _JAX or DEVICE != "cpu"
HAS_FUSED_ATTENTION = _JAX
_workers = ThreadPoolExecutor(concurrent_kernels())
_compiling = threading.RLock()
_thread = threading.local()


def kernel(function: Callable[P, R]) -> Callable[P, R]:
    """One graph for any shape, unless shapes are static."""
    return _compiled(function, _graph_for_any_shape, lambda: not STATIC_SHAPES)


def program(function: Callable[P, R]) -> Callable[P, R]:
    """Compiled by XLA for each shape, if shapes are static."""
    return _compiled(function, _xla, lambda: STATIC_SHAPES)


def fused(function: Callable[P, R]) -> Callable[P, R]:
    """Compiled by XLA for each shape, in both modes."""
    return _compiled(function, _xla, lambda: True)


def updating_program(function: Callable[P, R]) -> Callable[P, R]:
    """A `program` that takes a `mutable` state first, and returns its new state first. The old one is used up."""
    return _compiled(function, _xla_in_place, lambda: STATIC_SHAPES)


def updating_fused(function: Callable[P, R]) -> Callable[P, R]:
    return _compiled(function, _xla_in_place, lambda: True)


def mutable(value: Any) -> Tensor:
    """A Keras variable or a tensor, as part of the state of an updating function."""
    if isinstance(value, keras.Variable):
        return value.value
    return value if _JAX else tf.Variable(value)


def assigned(old: Tensor, array: np.ndarray) -> Tensor:
    """A `mutable` with new values."""
    if _JAX:
        return ops.convert_to_tensor(array)
    old.assign(array)
    return old


def view(tensor: Tensor) -> np.ndarray:
    """A tensor's or a `mutable`'s values, read-only and on a processor not copied."""
    return np.asarray(tensor if _JAX else tf.convert_to_tensor(tensor))


def vjp(function: Callable[[R], Tensor], inputs: R) -> tuple[Tensor, Callable[[Tensor], R]]:
    """The function's output, and a function from the output's gradient to the gradients of `inputs`."""
    if _JAX:
        output, pull = jax.vjp(function, inputs)
        return output, lambda gradient: pull(gradient)[0]
    sources, structure = optree.tree_flatten(cast(Any, inputs))
    with tf.GradientTape(watch_accessed_variables=False) as tape:
        tape.watch(sources)
        output = function(inputs)

    def pull_back(gradient: Tensor) -> R:
        return cast(R, structure.unflatten(map(tf.convert_to_tensor, tape.gradient(output, sources, gradient))))

    return output, pull_back


def take(x: Tensor, indices: Tensor, axis: int = 0) -> Tensor:
    """Keras's `take` adds three operations, to allow negative indices."""
    return jax.numpy.take(x, indices, axis=axis, mode="clip") if _JAX else tf.gather(x, indices, axis=axis)


def matmul_transposed(x: Tensor, matrix: Tensor) -> Tensor:
    """`x` times the transpose of the last two axes of `matrix`, which is not copied."""
    return x @ matrix.mT if _JAX else tf.matmul(x, matrix, transpose_b=True)


def shape(x: Tensor) -> Sequence[Any]:
    """Keras's `shape` traces four operations for each unknown size."""
    return tf.unstack(tf.shape(x)) if None in tuple(x.shape) else tuple(x.shape)


def fused_attention(
    qkv: list[Tensor], bias: Tensor | None, lengths: list[Tensor], causal: bool, scale: float
) -> Tensor:
    """JAX's attention over (B, L, H, K). Where it can be cuDNN's, that skips what lies past the two lengths."""
    width = qkv[0].shape[3]
    suits_cudnn = qkv[0].dtype == "bfloat16" and width % 8 == 0 and width <= 128
    return jax.nn.dot_product_attention(
        qkv[0],
        qkv[1],
        qkv[2],
        bias=bias,
        scale=scale,
        is_causal=causal,
        query_seq_lengths=lengths[0],
        key_value_seq_lengths=lengths[1],
        implementation="cudnn" if suits_cudnn and DEVICE == "gpu" and gpu_facts()[0] >= 8 else "xla",
    )


def each(function: Callable[..., R], *arguments: Iterable[Any]) -> list[R]:
    """Maps a compiled function whose work is too small to keep all cores busy. No gradient passes through."""
    rows = list(zip(*arguments, strict=True))
    in_turn = STATIC_SHAPES or len(rows) == 1 or _is_tracing()
    return list((map if in_turn else _workers.map)(lambda row: function(*row), rows))


def to_tensors(value: R) -> R:
    """Converts arrays once that many kernels will take."""
    return cast(R, optree.tree_map(lambda leaf: _tensor(leaf) if _is_array(leaf) else leaf, cast(Any, value)))


def pooled_zeros(size: int) -> np.ndarray:
    """Writable bytes from TensorFlow's pool, which keeps all that a training has freed from NumPy."""
    frozen = view(tf.zeros(size, "uint8"))
    memory: Any = (ctypes.c_uint8 * size).from_address(frozen.ctypes.data)
    memory.owner = frozen
    return np.frombuffer(memory, "uint8")


def shared(array: np.ndarray) -> Tensor:
    """A TensorFlow tensor over the memory of `pooled_zeros`, which is aligned as TensorFlow needs."""
    if array.dtype == "float32":
        return tf.experimental.dlpack.from_dlpack(array.__dlpack__())
    # NumPy cannot hand over bfloat16, but it can hand over its bits.
    return tf.bitcast(tf.experimental.dlpack.from_dlpack(array.view("uint16").__dlpack__()), tf.bfloat16)


def gpu_facts() -> tuple[float, int]:
    """The compute capability of the GPU in use, and the bytes of memory that this process may take there."""
    if _JAX:
        device = jax.devices()[0]
        return float(device.compute_capability), device.memory_stats()["bytes_limit"]
    details = tf.config.experimental.get_device_details(tf.config.get_visible_devices("GPU")[0])
    major, minor = details["compute_capability"]
    # TensorFlow does not tell how much memory a device has.
    query = ["nvidia-smi", "--query-gpu=memory.total", "--format=csv,noheader,nounits"]
    return major + minor / 10, min(map(int, subprocess.check_output(query).split())) << 20


@contextmanager
def tracing() -> Iterator[None]:
    """Within it, kernels and programs run as the plain functions that they are."""
    before, _thread.tracing = _is_tracing(), True
    try:
        yield
    finally:
        _thread.tracing = before


def primitive(function: Callable[P, R]) -> Callable[P, R]:
    """Marks an operation that another runtime has built in, so that a trace for that runtime can put it in."""

    @functools.wraps(function)
    def call(*arguments: Any) -> R:
        return cast(R, getattr(_thread, "substitutes", {}).get(call, function)(*arguments))

    return cast(Callable[P, R], call)


@contextmanager
def substituting(substitutes: dict[Callable[..., Any], Callable[..., Any]]) -> Iterator[None]:
    """Traces with these functions in the place of their primitives."""
    _thread.substitutes = substitutes
    try:
        with tracing():
            yield
    finally:
        _thread.substitutes = {}


def _is_tracing() -> bool:
    return getattr(_thread, "tracing", False)


def _is_array(leaf: object) -> bool:
    return hasattr(leaf, "dtype")


def _tensor(array: Any) -> Tensor:
    return ops.convert_to_tensor(array) if isinstance(array, np.ndarray | np.generic) else array


# Takes a function of flat arrays, those arrays, and how many of them the first argument has.
_Compiler = Callable[[Callable[..., Any], list[Tensor], int], Callable[..., Any]]


def _compiled(function: Callable[P, R], compiler: _Compiler, applies: Callable[[], bool]) -> Callable[P, R]:
    """Keeps one compiled function for each structure of arguments. It holds none of the arguments' arrays."""
    known: dict[Hashable, Callable[..., Any]] = {}

    def compile_for(structure: optree.PyTreeSpec, constants: tuple[Any, ...], arrays: list[Tensor]) -> Any:
        def of_arrays(*traced: Tensor) -> R:
            given = iter(traced)
            with tracing():
                return cast(Any, function)(*structure.unflatten(next(given) if c is None else c for c in constants))

        return compiler(of_arrays, arrays, structure.child(0).num_leaves)

    @functools.wraps(function)
    def call(*arguments: Any) -> R:
        if not applies() or _is_tracing():
            return cast(R, cast(Any, function)(*arguments))
        leaves, structure = optree.tree_flatten(cast(Any, arguments))
        constants = tuple(None if _is_array(leaf) else leaf for leaf in leaves)
        arrays: list[Tensor] = [leaf if _JAX else _tensor(leaf) for leaf in leaves if _is_array(leaf)]
        key = structure, constants, () if _JAX else tuple((array.dtype, array.shape.rank) for array in arrays)
        with _compiling:
            if key not in known:
                known[key] = compile_for(structure, constants, arrays)
        result = known[key](*arrays)
        # TensorFlow's variables have changed in place.
        return cast(R, (arguments[0], result) if compiler is _xla_in_place and not _JAX else result)

    return cast(Callable[P, R], call)


def _graph_for_any_shape(function: Callable[..., Any], arrays: list[Tensor], _: int) -> Callable[..., Any]:
    specs = [tf.TensorSpec([None] * array.shape.rank, array.dtype) for array in arrays]
    return cast(Callable[..., Any], tf.function(function, autograph=False).get_concrete_function(*specs))


def _xla(function: Callable[..., Any], *_: Any) -> Callable[..., Any]:
    return jax.jit(function) if _JAX else tf.function(function, jit_compile=True, autograph=False)


def _xla_in_place(function: Callable[..., Any], _: list[Tensor], state_size: int) -> Callable[..., Any]:
    if _JAX:
        return jax.jit(function, donate_argnums=range(state_size))

    def assigning(*arrays: Tensor) -> Any:
        state, result = function(*map(tf.convert_to_tensor, arrays))
        for variable, value in zip(arrays[:state_size], optree.tree_leaves(state), strict=True):
            variable.assign(value)
        return result

    return _xla(assigning)
