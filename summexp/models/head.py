"""The vocabulary head, fused with what follows it so that no logits leave a kernel."""

import functools
import math

from summexp.models.backend import Tensor, Tree, kernel, ops, shape, take

_SMALLEST_PROBABILITY = 1e-37  # float32 ends here, so one token's NLL is read as 85 at most; its gradient is exact


@kernel
def nll(head: Tensor, hidden: Tensor, targets: Tensor) -> Tensor:
    return _nll(_predict(head, hidden, targets)[2])


@kernel
def gradients(head: Tensor, hidden: Tensor, targets: Tensor, weights: Tensor, d_head: Tensor | None) -> Tree:
    """The NLLs, the gradient of `hidden`, and `d_head` with these rows' share added."""
    probabilities, places, right = _predict(head, hidden, targets)
    errors = ops.scatter_update(probabilities, places[:, None], right - 1)
    errors = ops.cast(ops.reshape(errors, (-1, shape(head)[0])), head.dtype)
    # The weights scale the narrow matrices, which saves a pass over the wide one.
    d_hidden = ops.cast(ops.matmul(errors, head), "float32") * weights[:, None]
    weighted = ops.cast(hidden * weights[:, None], head.dtype)
    share = ops.cast(ops.matmul(ops.transpose(errors, (1, 0)), weighted), "float32")
    return _nll(right), d_hidden, share if d_head is None else share + d_head


def best_tokens(head: Tensor, hidden: Tensor, count: int, normalized: bool) -> tuple[Tensor, Tensor]:
    """Each row's best scores and their tokens. Unless `normalized` to log-probabilities, the scores are logits."""
    return _best_tokens(head, hidden, count, normalized, _block_size(head.shape[0], count))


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
    return ops.cast(ops.matmul(ops.cast(hidden, head.dtype), ops.transpose(head, (1, 0))), "float32")


def _predict(head: Tensor, hidden: Tensor, targets: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """All probabilities, flattened; where the targets' are among them; and those."""
    probabilities = ops.reshape(ops.softmax(_logits(head, hidden)), (-1,))
    places = ops.arange(shape(targets)[0], dtype="int32") * shape(head)[0] + targets
    return probabilities, places, take(probabilities, places)


def _nll(probability: Tensor) -> Tensor:
    return -ops.log(ops.where(probability < _SMALLEST_PROBABILITY, _SMALLEST_PROBABILITY, probability))
