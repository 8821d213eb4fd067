"""Convert a SmolLM2 checkpoint to the GGUF file that llama.cpp loads, with 8-bit weights.

Usage: smollm2_to_gguf.py FOLDER OUT.gguf

FOLDER holds config.json, tokenizer.json and model.safetensors. llama.cpp's own converter is not
in its conda-forge package and needs PyTorch; this one needs only `gguf` and NumPy.
"""

import json
import struct
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from numpy.typing import NDArray


def read_tensors(path: Path) -> Iterator[tuple[str, NDArray[np.float32]]]:
    """A safetensors file is a length, a JSON index of that length, and then raw tensors."""
    with path.open("rb") as file:
        (index_size,) = struct.unpack("<Q", file.read(8))
        index = json.loads(file.read(index_size))
        index.pop("__metadata__", None)
        for name, entry in index.items():
            if entry["dtype"] != "BF16":
                sys.exit(f"{path}: {name} is {entry['dtype']}, and only BF16 is handled")
            start, end = entry["data_offsets"]
            file.seek(8 + index_size + start)
            # A bfloat16 is the upper half of a float32.
            upper_halves = np.frombuffer(file.read(end - start), dtype="<u2").astype(np.uint32)
            yield name, (upper_halves << 16).view(np.float32).reshape(entry["shape"])


def interleave_halves(weights: NDArray[np.float32], heads: int) -> NDArray[np.float32]:
    """Checkpoints rotate each head's two halves against each other; llama.cpp, neighbours."""
    return weights.reshape(heads, 2, -1, weights.shape[1]).swapaxes(1, 2).reshape(weights.shape)


def add_architecture(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
    writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_rope_dimension_count(config["hidden_size"] // config["num_attention_heads"])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])


def add_tokenizer(writer: gguf.GGUFWriter, tokenizer: dict[str, Any]) -> None:
    vocabulary = tokenizer["model"]["vocab"]
    tokens = sorted(vocabulary, key=vocabulary.get)
    special = {token["content"] for token in tokenizer["added_tokens"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(
        [gguf.TokenType.CONTROL if token in special else gguf.TokenType.NORMAL for token in tokens]
    )
    writer.add_token_merges(tokenizer["model"]["merges"])
    writer.add_add_bos_token(False)


def add_weights(writer: gguf.GGUFWriter, config: dict[str, Any], path: Path) -> None:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, stored in read_tensors(path):
        weights = stored
        if name.endswith("q_proj.weight"):
            weights = interleave_halves(stored, config["num_attention_heads"])
        elif name.endswith("k_proj.weight"):
            weights = interleave_halves(stored, config["num_key_value_heads"])
        kind = (
            gguf.GGMLQuantizationType.Q8_0 if weights.ndim == 2 else gguf.GGMLQuantizationType.F32
        )
        new_name = names.get_name(name, try_suffixes=(".weight",))
        writer.add_tensor(new_name, gguf.quants.quantize(weights, kind), raw_dtype=kind)


def main(folder: Path, out: Path) -> None:
    config = json.loads((folder / "config.json").read_bytes())
    writer = gguf.GGUFWriter(out, "llama")
    add_architecture(writer, config)
    add_tokenizer(writer, json.loads((folder / "tokenizer.json").read_bytes()))
    add_weights(writer, config, folder / "model.safetensors")
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(Path(sys.argv[1]), Path(sys.argv[2]))
