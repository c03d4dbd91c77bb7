"""The 2023 recipe: stock KerasHub, batches of 8 padded to 1,024 tokens. It runs in summexp's own environment."""

import keras
import keras_hub
import numpy as np
from common import read_task, timed


def main() -> None:
    task = read_task()
    backbone = keras_hub.models.GPT2Backbone.from_preset(task["folder"])
    model = keras_hub.models.GPT2CausalLM(backbone, preprocessor=None)
    model.compile(
        optimizer=keras.optimizers.AdamW(task["lr"]),
        loss=keras.losses.SparseCategoricalCrossentropy(from_logits=True),
        weighted_metrics=[],
    )
    ids = np.zeros((len(task["examples"]), 1025), "int32")
    real = np.zeros(ids.shape, bool)
    for row, (prompt, summary) in enumerate(task["examples"]):
        ids[row, : len(prompt + summary)] = prompt + summary
        real[row, : len(prompt + summary)] = True
    inputs = {"token_ids": ids[:, :-1], "padding_mask": real[:, :-1]}
    with timed():
        model.fit(inputs, ids[:, 1:], sample_weight=real[:, 1:].astype("float32"), batch_size=8, verbose=0)


if __name__ == "__main__":
    main()
