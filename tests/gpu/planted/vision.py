"""Image models of torchvision and timm."""

import io

import numpy as np
import torch
from clock import run
from torch.nn.functional import cross_entropy


def resnet(dtype=torch.bfloat16):
    from torchvision.models import resnet18

    with torch.device("cuda"):
        model = resnet18().to(dtype, memory_format=torch.channels_last)
    return model, torch.optim.SGD(model.parameters(), lr=1e-3, momentum=0.9, fused=True)


def vit(name, depth):
    import timm

    return timm.create_model(name, depth=depth).to("cuda", torch.bfloat16)


def labels_for(batch):
    return torch.randint(1000, (batch,), device="cuda")


def update(loss, optimizer):
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()


def resnet_pageable(clock, planted):
    """The batch is copied from pageable memory, or from pinned memory."""
    model, optimizer = resnet()
    batch, labels = torch.rand(256, 3, 224, 224), labels_for(256)
    batch = batch if planted else batch.pin_memory()
    for _ in clock.steps():
        images = batch.to("cuda", non_blocking=True)  # planted
        images = images.to(torch.bfloat16, memory_format=torch.channels_last)
        update(cross_entropy(model(images), labels), optimizer)


def resnet_fp32(clock, planted):
    """Convolutions in FP32, or in TF32. Every sixth step saves the head."""
    torch.backends.cudnn.allow_tf32 = not planted
    model, optimizer = resnet(torch.float32)
    images = torch.rand(256, 3, 224, 224, device="cuda").to(memory_format=torch.channels_last)
    labels = labels_for(256)
    for step in clock.steps():
        update(cross_entropy(model(images), labels), optimizer)  # planted
        if step % 6 == 0:
            torch.save(model.fc.state_dict(), io.BytesIO())


class Photos(torch.utils.data.Dataset):
    def __init__(self):
        self.photo = np.random.default_rng(0).random((3, 272, 272), np.float32)

    def __len__(self):
        return 256 * 64

    def __getitem__(self, index):
        top = index % 48
        crop = self.photo[:, top : top + 224, top : top + 224]
        mean, spread = crop.mean((1, 2), keepdims=True), crop.std((1, 2), keepdims=True)
        brightened = np.power(np.clip((crop - mean) / spread * 0.2 + 0.5, 0.01, 1), 0.9)
        return torch.from_numpy((brightened[:, ::2, ::2] * 255).astype(np.uint8))


def resnet_loader(clock, planted):
    """The training process prepares the images itself, or has workers do it."""
    model, optimizer = resnet()
    labels, workers = labels_for(256), 0 if planted else 8
    loader = iter(torch.utils.data.DataLoader(Photos(), 256, num_workers=workers, pin_memory=True))
    for _ in clock.steps(24):
        batch = next(loader)  # planted
        images = batch.to("cuda", non_blocking=True)
        images = images.to(torch.bfloat16, memory_format=torch.channels_last)
        images = torch.nn.functional.interpolate(images / 255, scale_factor=2)
        update(cross_entropy(model(images), labels), optimizer)
    return loader


@torch.no_grad()
def vit_serial_copy(clock, planted):
    """The next batch is copied from pinned memory on the model's stream, or on another."""
    model = vit("vit_small_patch16_224", depth=4).eval()
    batch = torch.rand(512, 3, 224, 224).pin_memory()
    buffers = [batch.cuda(), batch.cuda()]
    main = torch.cuda.current_stream()
    copier = main if planted else torch.cuda.Stream()
    for step in clock.steps(24):
        copier.wait_stream(main)
        with torch.cuda.stream(copier):
            buffers[1 - step % 2].copy_(batch, non_blocking=True)  # planted
        model(buffers[step % 2].bfloat16()).argmax(1)
        main.wait_stream(copier)


def vit_empty_cache(clock, planted):
    """Batches of three sizes, with the allocator's cache emptied after each, or kept."""
    model = vit("vit_base_patch16_224", depth=3)
    optimizer = torch.optim.AdamW(model.parameters(), fused=True)
    images = torch.rand(192, 3, 224, 224, device="cuda", dtype=torch.bfloat16)
    labels = labels_for(192)
    for step in clock.steps(22):
        size = (176, 192, 160)[step % 3]
        update(cross_entropy(model(images[:size]), labels[:size]), optimizer)
        if planted:
            torch.cuda.empty_cache()  # planted


if __name__ == "__main__":
    run(globals())
