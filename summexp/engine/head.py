"""The vocabulary head, fused with what follows it so that no logits leave a kernel."""

import functools
import math

from summexp.engine import backend
from summexp.engine.backend import Tensor, kernel, matmul_transposed, ops, shape, take

_SMALLEST_PROBABILITY = 1e-37  # float32 ends here, so one token's NLL is read as 85 at most; its gradient is exact
_CHUNK_ROWS = {"cpu": 512, "gpu": 4096}  # 512 rows of GPT-2's logits take 100 MB


def nll(head: Tensor, hidden: Tensor, targets: Tensor) -> Tensor:
    """Each target's negative log-likelihood, for a (vocabulary, width) head."""
    return ops.concatenate([_chunk_nll(head, hidden[rows], targets[rows]) for rows in _chunks(hidden.shape[0])])


def gradients(
    head: Tensor, hidden: Tensor, targets: Tensor, weights: Tensor, d_head: Tensor | None, frozen: bool
) -> tuple[Tensor, Tensor, Tensor | None]:
    """The weighted sum of the NLLs, its gradient by `hidden`, and `d_head` with these rows' share added."""
    losses, d_hidden = [], []
    for rows in _chunks(hidden.shape[0]):
        loss, d_rows, d_head = _chunk_gradients(head, hidden[rows], targets[rows], weights[rows], d_head, frozen)
        losses.append(loss)
        d_hidden.append(d_rows)
    return sum(losses), ops.concatenate(d_hidden), d_head


def best_tokens(head: Tensor, hidden: Tensor, count: int, normalized: bool) -> tuple[Tensor, Tensor]:
    """Each row's best scores and their tokens. Unless `normalized` to log-probabilities, the scores are logits."""
    return _best_tokens(head, hidden, count, normalized, _block_size(head.shape[0], count))


def _chunks(rows: int) -> list[slice]:
    size = math.ceil(rows / math.ceil(rows / _CHUNK_ROWS[backend.DEVICE]))
    return [slice(start, start + size) for start in range(0, rows, size)]


@kernel
def _chunk_nll(head: Tensor, hidden: Tensor, targets: Tensor) -> Tensor:
    return _nll(_predict(head, hidden, targets)[2])


@kernel
def _chunk_gradients(
    head: Tensor, hidden: Tensor, targets: Tensor, weights: Tensor, d_head: Tensor | None, frozen: bool
) -> tuple[Tensor, Tensor, Tensor | None]:
    probabilities, places, right = _predict(head, hidden, targets)
    errors = ops.scatter_update(probabilities, places[:, None], right - 1)
    errors = ops.cast(ops.reshape(errors, (-1, shape(head)[0])), head.dtype)
    # The weights scale the narrow matrices, which saves a pass over the wide one.
    d_hidden = ops.cast(ops.matmul(errors, head), "float32") * weights[:, None]
    if not frozen:
        weighted = ops.cast(hidden * weights[:, None], head.dtype)
        share = ops.cast(ops.matmul(ops.transpose(errors, (1, 0)), weighted), "float32")
        d_head = share if d_head is None else share + d_head
    return ops.sum(_nll(right) * weights), d_hidden, d_head


@functools.cache
def _block_size(vocabulary: int, count: int) -> int:
    """It divides the vocabulary, into at least `count` blocks."""
    return max(size for size in range(1, math.isqrt(vocabulary // count) + 1) if vocabulary % size == 0)


@kernel
def _best_tokens(head: Tensor, hidden: Tensor, count: int, normalized: bool, block: int) -> tuple[Tensor, Tensor]:
    """The best tokens lie in the blocks with the largest maxima, and a maximum is much cheaper than a top k."""
    logits = _logits(head, hidden)
    rows, vocabulary = shape(logits)
    row, blocks = ops.arange(rows, dtype="int32")[:, None], ops.reshape(logits, (-1, block))
    best = ops.top_k(ops.reshape(ops.max(blocks, axis=-1), (rows, -1)), count)[1]
    scores, places = ops.top_k(ops.reshape(take(blocks, best + row * (vocabulary // block)), (rows, -1)), count)
    if normalized:
        scores = scores - scores[:, :1] + ops.log(ops.max(ops.softmax(logits), axis=-1, keepdims=True))
    return scores, take(ops.reshape(best, (-1,)), places // block + row * count) * block + places % block


def _logits(head: Tensor, hidden: Tensor) -> Tensor:
    return ops.cast(matmul_transposed(ops.cast(hidden, head.dtype), head), "float32")


def _predict(head: Tensor, hidden: Tensor, targets: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """All probabilities, flattened; where the targets' are among them; and those."""
    probabilities = ops.reshape(ops.softmax(_logits(head, hidden)), (-1,))
    places = ops.arange(shape(targets)[0], dtype="int32") * shape(head)[0] + targets
    return probabilities, places, take(probabilities, places)


def _nll(probability: Tensor) -> Tensor:
    return -ops.log(ops.where(probability < _SMALLEST_PROBABILITY, _SMALLEST_PROBABILITY, probability))
