"""Download a SmolLM3 checkpoint and write it as a 16-bit GGUF file.

Usage: to_gguf.py HUGGING_FACE_REPO OUTPUT

llama.cpp's own converter needs PyTorch; this architecture needs only NumPy.
"""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from huggingface_hub import snapshot_download
from numpy.typing import NDArray

Tensor = NDArray[np.float32]
Json = dict[str, Any]

# The name of SmolLM3's pre-tokenizer in llama.cpp.
PRE_TOKENIZER = "smaug-bpe"
FILES = ["config.json", "tokenizer.json", "*.safetensors"]


def read_tensors(path: Path) -> Iterator[tuple[str, Tensor]]:
    """Read a bfloat16 safetensors file. NumPy lacks that type: it is the top half of a float32."""
    raw = np.memmap(path, dtype=np.uint8, mode="r")
    body = 8 + int.from_bytes(raw[:8].tobytes(), "little")
    header = json.loads(raw[8:body].tobytes())
    header.pop("__metadata__", None)
    for name, entry in header.items():
        if entry["dtype"] != "BF16":
            sys.exit(f"{name} is {entry['dtype']}; only BF16 checkpoints are supported")
        start, end = entry["data_offsets"]
        halves = raw[body + start : body + end].view("<u2")
        yield name, (halves.astype(np.uint32) << 16).view(np.float32).reshape(entry["shape"])


def interleave_rotary_pairs(weight: Tensor, head_size: int) -> Tensor:
    """Transformers rotates row i of a head with row i + half; llama.cpp rotates neighbours."""
    order = np.arange(len(weight)).reshape(-1, 2, head_size // 2).transpose(0, 2, 1)
    return weight[order.ravel()]


def add_architecture(writer: gguf.GGUFWriter, config: Json) -> None:
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])


def add_tokenizer(writer: gguf.GGUFWriter, config: Json, tokenizer: Json) -> None:
    added_ids = {token["content"]: token["id"] for token in tokenizer["added_tokens"]}
    ids: dict[str, int] = tokenizer["model"]["vocab"] | added_ids
    tokens = sorted(ids, key=ids.__getitem__)
    types = {
        token["content"]: gguf.TokenType.CONTROL if token["special"] else gguf.TokenType.USER_DEFINED
        for token in tokenizer["added_tokens"]
    }
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(PRE_TOKENIZER)
    writer.add_token_list(tokens)
    writer.add_token_types(
        [types.get(token, gguf.TokenType.NORMAL) for token in tokens]
    )
    merges = tokenizer["model"]["merges"]
    writer.add_token_merges([pair if isinstance(pair, str) else " ".join(pair) for pair in merges])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)


def add_weights(writer: gguf.GGUFWriter, config: Json, path: Path) -> None:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    head_size = config["hidden_size"] // config["num_attention_heads"]
    for name, tensor in read_tensors(path):
        if name.endswith(("q_proj.weight", "k_proj.weight")):
            tensor = interleave_rotary_pairs(tensor, head_size)
        writer.add_tensor(
            names.get_name(name, try_suffixes=[".weight"]),
            tensor if tensor.ndim == 1 else tensor.astype(np.float16),
        )


def main(repo: str, output: Path) -> None:
    checkpoint = output.parent / "checkpoint"
    snapshot_download(repo, allow_patterns=FILES, local_dir=checkpoint)
    config = json.loads((checkpoint / "config.json").read_bytes())

    writer = gguf.GGUFWriter(output, config["model_type"], use_temp_file=True)
    writer.add_name(repo)
    add_architecture(writer, config)
    add_tokenizer(writer, config, json.loads((checkpoint / "tokenizer.json").read_bytes()))
    for shard in sorted(checkpoint.glob("*.safetensors")):
        add_weights(writer, config, shard)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(sys.argv[1], Path(sys.argv[2]))
