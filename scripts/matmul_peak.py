"""Print the operations a second of the fastest large matrix product, in float32, bfloat16 or int8."""

import sys
import time
from collections.abc import Callable

import numpy as np

from summexp.engine.process import thread_count

ROWS, INNER, COLUMNS = 4096, 1536, 3072


def keras_product(precision: str) -> Callable[[], object]:
    from summexp.engine.backend import ops

    left, right = ops.ones((ROWS, INNER), precision), ops.ones((INNER, COLUMNS), precision)
    return lambda: ops.matmul(left, right)


def int8_product() -> Callable[[], object]:
    import onnxruntime
    from onnx import TensorProto, helper, numpy_helper

    ends = [[helper.make_tensor_value_info(*end, None)] for end in (("x", TensorProto.UINT8), ("y", TensorProto.INT32))]
    weights = numpy_helper.from_array(np.ones((INNER, COLUMNS), "int8"), "w")
    graph = helper.make_graph([helper.make_node("MatMulInteger", ["x", "w"], ["y"])], "product", *ends, [weights])
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=9)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = thread_count()
    session, left = onnxruntime.InferenceSession(model.SerializeToString(), options), np.ones((ROWS, INNER), "uint8")
    return lambda: session.run(None, {"x": left})


def main(precision: str) -> None:
    product, seconds = int8_product() if precision == "int8" else keras_product(precision), []
    for _ in range(8):
        started = time.perf_counter()
        product()
        seconds.append(time.perf_counter() - started)
    print(2 * ROWS * INNER * COLUMNS / min(seconds))


if __name__ == "__main__":
    main(sys.argv[1])
