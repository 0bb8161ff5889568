"""Language models of transformers, with random weights, in training."""

import zlib

import torch
import transformers
from clock import run

VOCABULARY = 8192


def build(model_class, config, dtype=torch.bfloat16):
    with torch.device("cuda"):
        return model_class(config).to(dtype)


def llama(width, layers):
    config = transformers.LlamaConfig(
        vocab_size=VOCABULARY,
        hidden_size=width,
        intermediate_size=width * 11 // 4,
        num_hidden_layers=layers,
        num_attention_heads=width // 128,
    )
    return build(transformers.LlamaForCausalLM, config)


def gpt2(model_class, **settings):
    plain = {"activation_function": "gelu_pytorch_tanh", "n_layer": 2, "vocab_size": VOCABULARY}
    no_dropout = {"resid_pdrop": 0.0, "embd_pdrop": 0.0, "attn_pdrop": 0.0}
    return build(model_class, transformers.GPT2Config(**plain | no_dropout | settings))


def bert(model_class, dtype, **settings):
    config = transformers.BertConfig(vocab_size=VOCABULARY, num_hidden_layers=2, **settings)
    return build(model_class, config, dtype)


def adam(model):
    return torch.optim.AdamW(model.parameters(), lr=1e-5, fused=True)


def random_tokens(*shape):
    return torch.randint(VOCABULARY, shape, device="cuda")


def tokenize(words):
    """Work for the host, of about 0.15 us a word."""
    text = b"the quick brown fox jumps over a lazy dog again " * (words // 10)
    return [zlib.crc32(word) % VOCABULARY for word in text.split()]


def llama_item(clock, planted):
    """Two batches a step. Reading each loss keeps the host from preparing the next meanwhile."""
    model = llama(4096, layers=1)
    optimizer, total = adam(model), torch.zeros((), device="cuda")
    staging = torch.zeros(2 * 16, 10, 1024, dtype=torch.int64).pin_memory()
    for step in clock.steps(16):
        for batch in staging[2 * step : 2 * step + 2]:
            batch.numpy().flat = tokenize(100_000)[: batch.numel()]
            tokens = batch.to("cuda", non_blocking=True)
            loss = model(tokens, labels=tokens).loss
            loss.backward()
            total += loss.item() if planted else loss.detach()  # planted
        optimizer.step()
        optimizer.zero_grad()


def llama_eager(clock, planted):
    """A narrow model, whose norms, rotations and gates run one by one, or compiled."""
    model = llama(512, layers=2).model
    optimizer, tokens = adam(model), random_tokens(512, 256)
    forward = model if planted else torch.compile(model)
    for _ in clock.steps(16):
        forward(tokens).last_hidden_state.mean().backward()  # planted
        optimizer.step()
        optimizer.zero_grad()


@torch.no_grad()
def gpt2_gelu(clock, planted):
    """GELU written out as eight operators, or as one."""
    activation = "gelu_new" if planted else "gelu_pytorch_tanh"
    model = gpt2(transformers.GPT2Model, activation_function=activation, n_layer=3).eval()
    tokens = random_tokens(128, 512)
    for _ in clock.steps():
        model(tokens)  # planted


def gpt2_vocabulary(clock, planted):
    """A vocabulary of 50,257 words, or padded to 50,304."""
    model = gpt2(transformers.GPT2LMHeadModel, vocab_size=50257 if planted else 50304, n_embd=1536)
    optimizer, tokens = adam(model), random_tokens(8, 1024)
    for _ in clock.steps():
        logits = model(tokens).logits  # planted
        torch.nn.functional.cross_entropy(logits.flatten(0, 1), tokens.flatten()).backward()
        optimizer.step()
        optimizer.zero_grad()


def bert_fp32(clock, planted):
    """Matrix products in FP32, or in TF32. Three batches a step."""
    torch.set_float32_matmul_precision("highest" if planted else "high")
    model = bert(transformers.BertForMaskedLM, torch.float32)
    optimizer, tokens = adam(model), random_tokens(128, 128)
    for _ in clock.steps(16):
        for _ in range(3):
            model(tokens, labels=tokens).loss.backward()
        optimizer.step()
        optimizer.zero_grad()


def lightning_tokenizer(clock, planted):
    """Each step tokenises its text, or that was done before. Every sixth ends in an evaluation."""
    import lightning

    class Module(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.model = gpt2(transformers.GPT2LMHeadModel, n_embd=1536)

        def on_train_batch_start(self, tokens, index):
            clock.start_step()

        def training_step(self, tokens):
            if planted:
                with torch.profiler.record_function("tokenize"):  # planted
                    tokenize(400_000)
            return self.model(tokens, labels=tokens).loss

        def validation_step(self, tokens):
            return self.model(tokens, labels=tokens).loss

        def configure_optimizers(self):
            return adam(self)

        def on_train_end(self):
            # Lightning goes on to move the model to the host, which is no part of a step.
            clock.finish()
            raise SystemExit

    quiet = {"logger": False, "enable_progress_bar": False, "enable_model_summary": False}
    trainer = lightning.Trainer(
        devices=1, max_epochs=1, val_check_interval=6, enable_checkpointing=False, **quiet
    )
    tokens = random_tokens(32, 512)
    trainer.fit(Module(), iter([tokens] * 22), torch.utils.data.DataLoader([tokens], None))


def tuned_llama(clock, planted):
    """Wide, compiled, in BF16, with a fused optimizer and nothing read back."""
    model = llama(2048, layers=2)
    optimizer, tokens = adam(model), random_tokens(16, 1024)
    forward = torch.compile(model)
    for _ in clock.steps():
        forward(tokens, labels=tokens).loss.backward()
        optimizer.step()
        optimizer.zero_grad()


if __name__ == "__main__":
    run(globals())
