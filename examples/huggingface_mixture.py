"""The shipped teacher picks the source of text on which PyTorch fine-tunes distilgpt2.

The aim is prose about Python. With no teacher, every batch mixes the sources evenly.

pip install torch transformers
python examples/huggingface_mixture.py
"""

import argparse
import codecs
import inspect
from pydoc_data.topics import topics

import numpy as np
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

import rteach

MODEL, TOKENS, BATCH, SEEDS = "distilbert/distilgpt2", 32, 4, 3


def texts():
    """Four sources, the validation text and the test text. All come with Python."""
    words = " ".join(topics[name] for name in ("compound", "specialnames", "types")).split()
    training, validation, test = (" ".join(part) for part in np.array_split(words, 3))
    shuffled = " ".join(np.random.default_rng(0).permutation(training.split()))
    code = " ".join(inspect.getsource(argparse).split())
    return code, shuffled, codecs.encode(training, "rot13"), training, validation, test


def windows(text, tokenizer):
    tokens = torch.tensor(tokenizer(text, verbose=False).input_ids)
    rows = tokens.unfold(0, TOKENS, TOKENS)
    return rows[np.random.default_rng(0).permutation(len(rows))]


def fine_tune(seed, teacher=None, steps=30):
    """Return the test loss, and how many batches' worth each source gave."""
    tokenizer, generator = AutoTokenizer.from_pretrained(MODEL), np.random.default_rng(seed)
    *sources, validation, test = (windows(text, tokenizer) for text in texts())
    order = generator.permutation(len(sources))  # so that the best has no fixed place
    sources = [sources[n] for n in order]
    model = AutoModelForCausalLM.from_pretrained(MODEL).requires_grad_(False)
    trained = model.transformer.h[-2:].requires_grad_()  # Two blocks, so that a CPU will do.
    optimiser, used = torch.optim.Adam(trained.parameters(), 3e-4), np.zeros(len(sources))

    def loss(rows):
        return model(rows, labels=rows).loss

    for _ in range(steps):
        picks = np.arange(BATCH) % len(sources)
        if teacher:
            with torch.no_grad():
                scores = [-loss(rows) for rows in [*(s[:1] for s in sources), validation[:8]]]
            picks[:] = teacher.advise(scores=scores)
        np.add.at(used, order[picks], 1 / BATCH)
        batch = [sources[n][generator.integers(1, len(sources[n]))] for n in picks]
        optimiser.zero_grad()
        loss(torch.stack(batch)).backward()
        optimiser.step()
    with torch.no_grad():
        return loss(test[:32]).item(), used


if __name__ == "__main__":
    print("Test loss, and batches of code, shuffled words, rot13 and prose")
    print("Before:", fine_tune(0, steps=0)[0])
    for seed in range(SEEDS):
        # There are four actions and five scores, so the last is of validation data.
        for name, teacher in ("even", None), ("taught", rteach.pretrained("tasks", actions=4)):
            print(f"Seed {seed}, {name}:", *fine_tune(seed, teacher), flush=True)
