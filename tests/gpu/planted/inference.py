"""Language models of transformers, with random weights, serving requests."""

import torch
import transformers
from clock import run
from language import bert, llama, random_tokens

PROMPT, NEW_TOKENS, CACHE = 512, 8, 576
# cuDNN's attention would build a plan for each length, which is a second cause.
torch.backends.cuda.enable_cudnn_sdp(False)


@torch.no_grad()
def llama_decode(clock, planted):
    """Four requests. Each token is decoded kernel by kernel, or by replaying a CUDA graph."""
    model, prompt = llama(2048, layers=4).eval(), random_tokens(1, PROMPT)
    cache = transformers.StaticCache(model.config, CACHE)
    places = torch.arange(CACHE, device="cuda")
    token, position = random_tokens(1, 1), places[None, :1].clone()

    def extend(tokens, positions):
        mask = places <= positions[:, None, :, None]
        output = model(tokens, mask, positions, cache, logits_to_keep=1)  # planted
        token.copy_(output.logits.argmax(-1))
        position.copy_(positions[:, -1:] + 1)

    graph, clock.warm_up = torch.cuda.CUDAGraph(), 1 + NEW_TOKENS
    for request in range(4):
        clock.start_step("prefill")
        cache.reset()
        extend(prompt, places[None, :PROMPT])
        for index in range(NEW_TOKENS):
            clock.start_step("decode")
            if not planted and (request, index) == (0, 1):
                with torch.cuda.graph(graph):
                    extend(token, position)
            if planted or (request, index) == (0, 0):
                extend(token, position)
            else:
                graph.replay()
    return graph


def pool(states):
    return torch.nn.functional.normalize(states.float().mean(1))


@torch.no_grad()
def bert_recompile(clock, planted):
    """Every third batch has a new length. The pooling is compiled for each, or once for all."""
    model = bert(transformers.BertModel, torch.bfloat16).eval()
    compiled = torch.compile(pool, dynamic=not planted)
    batches = [random_tokens(256, 320 - 8 * (step // 3)) for step in range(21)]
    for step in clock.steps(21):
        compiled(model(batches[step]).last_hidden_state)  # planted


if __name__ == "__main__":
    run(globals())
