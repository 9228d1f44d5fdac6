"""Kinds of attention that Hugging Face and MaxText describe with nearly the same keys."""

from typing import Any

from google_mini.workload.readers.keys import Keys


def latent_attention(keys: Keys) -> dict[str, Any]:
    latent = {
        "q_rank": keys.count("q_lora_rank", default=0),
        "kv_rank": keys.size("kv_lora_rank"),
        "rope_size": keys.count("qk_rope_head_dim"),
        "value_size": keys.size("v_head_dim"),
    }
    return {"head_size": keys.size("qk_nope_head_dim"), "kv_heads": None, "latent": latent}


def global_heads(keys: Keys, shape: dict[str, Any]) -> dict[str, Any]:
    """The changes to `shape` where, as in Gemma 4, layers without a window have heads of their own."""
    size = keys.count("global_head_dim", default=0)
    kv_heads = keys.count("num_global_key_value_heads", "global_num_kv_heads", default=0)
    changes: dict[str, Any] = {
        "keys_are_values": keys.flag("attention_k_eq_v") or keys.flag("share_kv_projections")
    }
    if shape["window"] and (size or kv_heads):
        local = {
            "kv_heads": shape["kv_heads"],
            "head_size": shape["head_size"] or shape["width"] // shape["heads"],
        }
        changes["window"] = shape["window"] | local
        changes |= {"head_size": size or local["head_size"], "kv_heads": kv_heads or local["kv_heads"]}
    return changes
