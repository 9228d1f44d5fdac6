"""Read a Hugging Face `config.json`."""

from typing import Any

from google_mini.inputs.errors import InputError, quote
from google_mini.workload.readers.attention import global_heads, latent_attention
from google_mini.workload.readers.keys import SUPPORTED, Keys, MissingKeyError

WIDTH_KEYS = ("hidden_size", "n_embd", "d_model")

_UNGATED = {"gpt2", "gpt_neox", "gptj", "opt", "bloom", "phi", "starcoder2", "nemotron"}
_TIED_BY_DEFAULT = {"gpt2", "opt", "bloom", "starcoder2", "gemma", "gemma2", "gemma3", "gemma4"}
_MIXTURES = {
    *("mixtral", "qwen2_moe", "qwen3_moe", "deepseek_v2", "deepseek_v3", "kimi_k2"),
    *("gpt_oss", "llama4", "olmoe", "glm4_moe"),
}
_KNOWN = {"llama", "mistral", "qwen2", "qwen3", "phi3", "olmo", "olmo2", "olmo3", "granite"}
_KNOWN |= _UNGATED | _TIED_BY_DEFAULT | _MIXTURES
_ENCODERS = ("bert", "vit", "t5", "clip", "electra", "whisper", "bart")
_RECURRENT = ("mamba", "rwkv", "lstm")
# These files leave out whatever equals the default in the transformers library.
_OMITTED = {"gemma3": {"heads": 8, "kv_heads": 4, "vocabulary": 262_208}}
_HEAD_SIZES = {"gemma": 256, "gemma2": 256, "gemma3": 256, "gemma4": 256, "qwen3": 128, "gpt_oss": 64}
# One layer in this many attends to everything, where a file has no `layer_types`.
_FULL_ATTENTION_EVERY = {"gemma2": 2, "gpt_oss": 2, "gemma3": 6, "gemma4": 6, "olmo3": 4}


def read_shape(keys: Keys) -> dict[str, Any]:
    family = keys.text("model_type").removesuffix("_text")
    if any(name in family for name in _ENCODERS):
        raise InputError(f"model_type {quote(family)} has an encoder; {SUPPORTED}")
    if any(name in family for name in _RECURRENT):
        raise InputError(
            f"model_type {quote(family)} has layers other than self-attention and MLPs; {SUPPORTED}"
        )
    if family in _KNOWN:
        return _read_transformer(keys, family)
    doubt = f"model_type {quote(family) + ' is not known' if family else 'is missing'}"
    keys.warnings.append(
        f"{doubt}, so the file is read as a transformer like Llama; check the number of parameters"
    )
    try:
        return _read_transformer(keys, family)
    except MissingKeyError as error:
        raise InputError(
            f"{doubt}, and the file has no {error.key}; give the shape as a table in job.model"
        ) from None


def _read_transformer(keys: Keys, family: str) -> dict[str, Any]:
    omitted = _OMITTED.get(family, {})
    layers = keys.size("num_hidden_layers", "n_layer", "n_layers", "num_layers")
    width = keys.size(*WIDTH_KEYS)
    heads = keys.size("num_attention_heads", "n_head", "n_heads", default=omitted.get("heads"))
    gated = family not in _UNGATED
    mlp_names = ("intermediate_size", "n_inner", "ffn_dim", "ffn_hidden_size")
    kv_heads = keys.size(
        "num_key_value_heads",
        "num_kv_heads",
        default=1 if keys.flag("multi_query") else omitted.get("kv_heads", heads),
    )
    shape = {
        "layers": layers,
        "width": width,
        "heads": heads,
        "kv_heads": kv_heads,
        "head_size": keys.count("head_dim", default=_HEAD_SIZES.get(family, 0)) or None,
        "mlp_width": keys.count("intermediate_size_mlp", default=0)
        or keys.size(*mlp_names, default=None if gated else 4 * width),
        "vocabulary": keys.size("vocab_size", default=omitted.get("vocabulary")),
        "gated": gated,
        "tied_embeddings": keys.flag("tie_word_embeddings", default=family in _TIED_BY_DEFAULT),
        "parallel_blocks": keys.flag("use_parallel_residual", default=family in ("gpt_neox", "gptj", "phi")),
        "experts": _experts(keys, family, layers),
        "window": _window(keys, family, layers),
    }
    if family in ("gpt2", "opt"):
        shape["positions"] = keys.count("n_positions", "max_position_embeddings", default=0)
    if keys.count("num_nextn_predict_layers", default=0):
        keys.warnings.append("the extra layers that predict further tokens are left out")
    shape |= latent_attention(keys) if "kv_lora_rank" in keys else global_heads(keys, shape)
    keys.refuse_what_was_not_understood()
    return shape


def _experts(keys: Keys, family: str, layers: int) -> dict[str, int] | None:
    count = keys.count(
        "num_local_experts", "n_routed_experts", "num_experts", default=None if family in _MIXTURES else 0
    )
    if count <= 1 or not keys.flag("enable_moe_block", default=True):
        if "enable_moe_block" not in keys and keys.count("num_experts_per_tok", default=0) > 1:
            raise InputError("num_experts_per_tok is given without the number of experts; add num_experts")
        return None
    width = keys.size("moe_intermediate_size", "expert_intermediate_size", "intermediate_size")
    shared = width * keys.count("n_shared_experts", "num_shared_experts", default=0)
    if family in ("llama4", "gemma4"):  # Their shared expert has no key of its own.
        shared = keys.size("intermediate_size")
    return {
        "count": count,
        "per_token": keys.size("num_experts_per_tok", "experts_per_token", "top_k_experts", "moe_topk"),
        "width": width,
        "shared_width": keys.count(
            "shared_expert_intermediate_size", "shared_intermediate_size", default=shared
        ),
        "dense_layers": layers - _expert_layers(keys, layers),
    }


def _expert_layers(keys: Keys, layers: int) -> int:
    if "moe_layers" in keys:
        return len(keys.items("moe_layers"))
    first, frequency = keys.count("first_k_dense_replace", default=0), keys.size("moe_layer_freq", default=1)
    step = keys.size("interleave_moe_layer_step", "decoder_sparse_step", default=1)
    dense = set(keys.items("mlp_only_layers"))
    return sum(
        layer % frequency == 0 and (layer + 1) % step == 0 and str(layer) not in dense
        for layer in range(first, min(layers, 10_000))
    )


def _window(keys: Keys, family: str, layers: int) -> dict[str, Any] | None:
    chunk = keys.count("attention_chunk_size", default=0)
    size = chunk or keys.count("sliding_window", default=0)
    if kinds := keys.items("layer_types"):
        if other := set(kinds) - {"full_attention", "sliding_attention", "chunked_attention"}:
            raise InputError(f"layer_types has {quote(min(other))}; {SUPPORTED}")
        if len(kinds) != layers:
            raise InputError(f"layer_types lists {len(kinds)} layers, but there are {layers}; correct one")
        windowed = layers - kinds.count("full_attention")
        if windowed and not size:
            raise InputError("layer_types has windowed layers, but sliding_window is missing; add it")
    elif chunk:
        windowed = keys.items("no_rope_layers").count("1") or layers - layers // 4
    elif family.startswith("qwen"):
        windowed = keys.flag("use_sliding_window") * max(
            layers - keys.count("max_window_layers", default=0), 0
        )
    else:
        period = keys.count("sliding_window_pattern", default=_FULL_ATTENTION_EVERY.get(family, 0))
        windowed = layers - layers // period if period else layers
    return {"size": size, "layers": windowed, "chunked": bool(chunk)} if size and windowed else None
