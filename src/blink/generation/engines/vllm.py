"""vLLM inside the job: continuous batching, with each request reduced as it finishes."""

import os
from collections.abc import Iterable, Iterator
from itertools import count
from threading import Thread
from typing import Any

import numpy as np
import psutil
import torch

from blink.errors import BlinkError
from blink.generation.draft import Draft
from blink.generation.engines import turn
from blink.generation.settings import TOP_LOGPROBS, GenerationSettings
from blink.models.chat import Chat
from blink.models.devices import placement

_GIB = 2**30
_LARGE_STEP = 8192
_EXIT_SECONDS = 15
_ENVIRONMENT = {
    "VLLM_NO_USAGE_STATS": "1",
    "VLLM_HOST_IP": "127.0.0.1",  # Its processes all run on this machine.
    "VLLM_WORKER_MULTIPROC_METHOD": "spawn",  # Neither CUDA nor threads survive a fork.
}
# A request holds its pictures until it ends, at about 40 kB for each visual token.
_MOST_PROMPT_TOKENS = 131_072
_REMEDY = "Check that the installed vLLM and transformers both support this checkpoint."


def batch_limits(spare: float) -> tuple[int, int]:
    """Sequences and tokens in one step, for `spare` bytes of GPU memory beside the weights.

    vLLM sets aside the memory of its largest step, and only the rest holds keys and values.
    """
    return (256, _LARGE_STEP) if spare >= 12 * _GIB else (64, 2048)


def arguments(chat: Chat, settings: GenerationSettings, most_pictures: int) -> dict[str, Any]:
    """What `vllm.LLM` is started with."""
    device, dtype = placement(chat.settings)
    spare = 0.0
    if device == "cuda":
        card = torch.cuda.get_device_properties(0).total_memory * settings.gpu_memory_utilization
        weights = sum(file.stat().st_size for file in chat.folder.glob("*.safetensors"))
        spare = card - weights * getattr(torch, dtype).itemsize / 2 / chat.settings.devices
        memory: dict[str, Any] = {"gpu_memory_utilization": settings.gpu_memory_utilization}
    else:  # Left alone, a CPU build takes nearly all of the machine's memory.
        memory = {"kv_cache_memory_bytes": 2 * _GIB, "enforce_eager": True}
    sequences, tokens = batch_limits(spare)
    # vLLM refuses a picture larger than both a step and its own guess, which for GLM is too low.
    tokens = max(tokens, chat.settings.max_image_tokens or _LARGE_STEP)
    looks = len(chat.settings.look_again.at) if chat.settings.look_again else 0
    return memory | {
        "model": str(chat.folder),
        "dtype": dtype,
        "tensor_parallel_size": chat.settings.devices,
        "max_model_len": chat.context_length,
        "max_num_seqs": sequences,
        "max_num_batched_tokens": tokens,
        "limit_mm_per_prompt": {"image": most_pictures * (1 + looks), "video": 0},
        "mm_processor_kwargs": chat.size_limit,
        "mm_processor_cache_gb": 1,
        "generation_config": "vllm",
        "logprobs_mode": "raw_logprobs",
        "max_logprobs": TOP_LOGPROBS,
        "worker_extension_cls": f"{__name__}.{EndsWithJob.__name__}",
    }


class EndsWithJob:
    """Mixed into vLLM's workers, which would otherwise keep the GPU after the job is killed."""

    def end_with(self, job: int) -> int:
        """Returns this worker's process id."""

        def watch() -> None:
            psutil.Process(job).wait()
            os._exit(1)

        Thread(target=watch, daemon=True).start()
        return os.getpid()


class VllmEngine:
    def __init__(self, chat: Chat, settings: GenerationSettings, most_pictures: int) -> None:
        os.environ.update(_ENVIRONMENT | dict(os.environ))
        from vllm import LLM
        from vllm.platforms import current_platform

        if current_platform.device_type != (device := placement(chat.settings)[0]):
            raise BlinkError(
                f"{chat.settings.checkpoint} is to run on the device `{device}`, and the installed "
                "vLLM is built for another. Set `engine: transformers`."
            )
        self.settings = settings
        self._names = map(str, count())
        options = arguments(chat, settings, most_pictures)
        self._most_requests = options["max_num_seqs"]
        try:
            self.llm = LLM(**options)
        except (RuntimeError, ValueError) as error:
            raise BlinkError(
                f"vLLM did not start with {chat.settings.checkpoint}: {error}\n"
                "If its log says that the cache is too small, lower `context_length` or "
                "`max_image_tokens`, or raise `devices`. If too little memory is free, lower "
                "`gpu_memory_utilization`."
            ) from error
        workers = self.llm.collective_rpc(EndsWithJob.end_with.__name__, args=(os.getpid(),))
        # With several workers, or on a CPU, vLLM's scheduler is a process between them and the job.
        started = [psutil.Process(pid) for pid in workers if pid != os.getpid()]
        self._processes = {*started, *(worker.parent() for worker in started)} - {psutil.Process()}

    def run(self, drafts: Iterable[Draft | None]) -> Iterator[Draft]:
        """Then shut vLLM down, so that the GPU is free before the next job is let onto it."""
        try:
            yield from self.sample(drafts)
        finally:
            self.close()

    def sample(self, drafts: Iterable[Draft | None]) -> Iterator[Draft]:
        source = iter(drafts)
        running: dict[str, Draft] = {}
        while True:
            while self._has_room(running) and (draft := next(source, None)):
                running[self._submit(draft)] = draft
            if not running:
                return
            for output in self.llm.llm_engine.step():
                _read(output, draft := running.pop(output.request_id))
                if draft.next_turn():
                    running[self._submit(draft)] = draft
                else:
                    yield draft

    def close(self) -> None:
        self.llm.llm_engine.engine_core.shutdown()
        # vLLM kills a slow process without waiting for it to go.
        psutil.wait_procs(self._processes, timeout=_EXIT_SECONDS)

    def _has_room(self, running: dict[str, Draft]) -> bool:
        return (
            len(running) < self._most_requests
            and sum(len(draft.prompt.ids) for draft in running.values()) < _MOST_PROMPT_TOKENS
        )

    def _submit(self, draft: Draft) -> str:
        from vllm.exceptions import VLLMClientError
        from vllm.sampling_params import RequestOutputKind, SamplingParams

        pictures = draft.prompt.all_pictures(len(draft.token_ids))
        prompt = {
            "prompt_token_ids": draft.prompt.compact(draft.token_ids),
            "multi_modal_data": {"image": [picture.image for picture in pictures]},
            # A key is a digest already, which spares vLLM hashing the pixels.
            "multi_modal_uuids": {"image": [picture.key for picture in pictures]},
        }
        parameters = SamplingParams(
            **turn.sampling(draft, self.settings),
            logprobs=TOP_LOGPROBS,
            flat_logprobs=True,
            detokenize=False,
            output_kind=RequestOutputKind.FINAL_ONLY,
        )
        try:
            (rendered,) = self.llm.renderer.render_cmpl([prompt])
            self.llm.llm_engine.add_request(name := next(self._names), rendered, parameters)
        except (ValueError, VLLMClientError) as error:
            raise BlinkError(f"Item {draft.name}: vLLM refused it: {error}") from error
        return name


def _read(output: Any, draft: Draft) -> None:
    (reply,) = output.outputs
    # Each position holds the sampled token, then the 20 best in order, among which it may recur.
    values = np.reshape(reply.logprobs.logprobs[:], (len(reply.token_ids), 1 + TOP_LOGPROBS))
    tokens = list(reply.token_ids)
    turn.accept(draft, output.prompt_token_ids, tokens, values[:, 0], values[:, 1:], _REMEDY)
