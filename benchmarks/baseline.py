"""The official UniTime recipe on transformers and peft, in their fastest ordinary settings. It imports no minitime.

All work on a causal language model, the video's embeddings (P, D), and token ids.
"""

import peft
import torch
import transformers

TARGETS = ["q_proj", "k_proj", "v_proj", "o_proj", "gate_proj", "up_proj", "down_proj"]


def load_chat(folder, dtype):
    return transformers.SmolVLMForConditionalGeneration.from_pretrained(folder, dtype=dtype, attn_implementation="sdpa")


def language_model(chat):
    """The chat model without its vision tower, since the features are cached."""
    with torch.device("meta"):
        model = transformers.LlamaForCausalLM(chat.config.text_config)
    model.model, model.lm_head = chat.model.text_model, chat.lm_head
    return model.eval()


def after(model, video, ids):
    return torch.cat([video, model.get_input_embeddings()(torch.tensor(ids, device=video.device))])[None]


@torch.inference_mode()
def first_logits(model, video, prompt):
    return model(inputs_embeds=after(model, video, prompt), logits_to_keep=1).logits[0, -1]


@torch.inference_mode()
def answer(model, video, prompts, length):
    """A prefill for each query, and `length` greedy tokens."""
    options = {"do_sample": False, "min_new_tokens": length, "max_new_tokens": length, "pad_token_id": 0}
    return [model.generate(inputs_embeds=after(model, video, prompt), **options) for prompt in prompts]


@torch.inference_mode()
def answer_from_cache(model, video, prompts, length):
    """The stronger baseline: one prefill, and only the last position's logits."""
    cache = model(inputs_embeds=video[None], use_cache=True, logits_to_keep=1).past_key_values
    for prompt in prompts:
        ids = torch.tensor([prompt], device=video.device)
        for _ in range(length):
            ids = model(input_ids=ids, past_key_values=cache, use_cache=True, logits_to_keep=1).logits.argmax(-1)
        cache.crop(len(video) - cache.get_seq_length())


def with_lora(model):
    model.gradient_checkpointing_enable({"use_reentrant": False})
    config = peft.LoraConfig(r=8, lora_alpha=8, lora_dropout=0.05, target_modules=TARGETS)
    return peft.get_peft_model(model, config).train()


def loss(model, video, turns, all_logits=True):
    """The mean over answer tokens, under a dense mask. The stronger baseline computes only their logits."""
    lengths, device = [len(video)] + [len(question + reply) for question, reply in turns], video.device
    positions = torch.cat([torch.arange(n) + len(video) * bool(run) for run, n in enumerate(lengths)]).to(device)
    mask = torch.block_diag(*(torch.ones(n, n, dtype=torch.bool, device=device) for n in lengths))
    mask[:, : len(video)] = True
    labels = [-100] * len(video) + [label for question, reply in turns for label in [-100] * len(question) + reply]
    labels, ids = (
        torch.tensor(labels, device=device),
        [token for question, reply in turns for token in question + reply],
    )
    inputs = {"position_ids": positions[None], "attention_mask": mask.tril()[None, None], "use_cache": False}
    with torch.autocast(device.type, video.dtype, enabled=video.dtype != torch.float32):
        inputs["inputs_embeds"] = after(model, video, ids)
        if all_logits:
            return model(**inputs, labels=labels[None]).loss
        rows = (labels >= 0).nonzero()[:, 0]
        return torch.nn.functional.cross_entropy(
            model(**inputs, logits_to_keep=rows - 1).logits[0].float(), labels[rows]
        )
