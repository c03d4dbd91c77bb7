"""CTranslate2, with int8 or float32 weights."""

import os
import sys
from pathlib import Path

import ctranslate2
from common import load_tokenizer, read_task, timed


def main() -> None:
    task = read_task()
    converted = Path(task["scratch"], f"ctranslate2-{task['weights']}")
    if sys.argv[-1] == "convert":
        if not converted.exists():
            ctranslate2.converters.TransformersConverter(task["folder"]).convert(
                str(converted), quantization=task["weights"]
            )
        return
    tokenizer = load_tokenizer(task)
    prompts = [tokenizer.convert_ids_to_tokens(ids) for ids in task["prompts"]]
    threads, new = int(os.environ["OMP_NUM_THREADS"]), task["new_tokens"]
    workers = threads if task["workers"] else 1
    options = {"compute_type": task["weights"], "inter_threads": workers, "intra_threads": threads // workers}
    if not task["has_encoder"]:
        generator = ctranslate2.Generator(str(converted), **options)
        with timed():
            generator.generate_batch(
                prompts, max_batch_size=task["batch"], min_length=new, max_length=new, include_prompt_in_result=False
            )
    else:
        translator = ctranslate2.Translator(str(converted), **options)
        with timed():
            translator.translate_batch(
                prompts, max_batch_size=task["batch"], beam_size=1, min_decoding_length=new, max_decoding_length=new
            )


if __name__ == "__main__":
    main()
