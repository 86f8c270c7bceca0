"""Checkpoints of the real architectures, but tiny and with random weights."""

import numpy as np
import safetensors.numpy
import tokenizers

from ccjax.data import Collection


def resnet_tensors(bottleneck=False):
    rng, tensors = np.random.default_rng(0), {}

    def layer(conv, norm, inputs, outputs, size):
        deviation = (2 / (inputs * size * size)) ** 0.5
        tensors[f"{conv}.weight"] = rng.normal(0, deviation, (outputs, inputs, size, size))
        for name in ("weight", "running_var"):
            tensors[f"{norm}.{name}"] = rng.uniform(0.8, 1.2, outputs)
        for name in ("bias", "running_mean"):
            tensors[f"{norm}.{name}"] = rng.normal(0, 0.1, outputs)
        return outputs

    width = layer("conv1", "bn1", 3, 8, 7)
    for stage, wanted in [(1, 8), (2, 16)]:
        block, inputs = f"layer{stage}.0", width
        shapes = [(4, 1), (4, 3), (wanted, 1)] if bottleneck else [(wanted, 3)] * 2
        for i, (outputs, size) in enumerate(shapes, 1):
            width = layer(f"{block}.conv{i}", f"{block}.bn{i}", width, outputs, size)
        if stage > 1:
            layer(f"{block}.downsample.0", f"{block}.downsample.1", inputs, width, 1)
    tensors["fc.weight"] = np.zeros((10, width))
    return tensors


def dinov2_tensors(width=128, depth=2, patch=8, grid=2):
    rng, tensors = np.random.default_rng(0), {}

    def layer(name, outputs, *inputs):
        weight = rng.normal(0, np.prod(inputs) ** -0.5, (outputs, *inputs))
        tensors[f"{name}.weight"] = weight if inputs else 1 + 0.1 * weight
        tensors[f"{name}.bias"] = rng.normal(0, 0.1, outputs)

    tensors["embeddings.cls_token"] = rng.normal(0, 0.1, (1, 1, width))
    tensors["embeddings.position_embeddings"] = rng.normal(0, 0.1, (1, 1 + grid**2, width))
    layer("embeddings.patch_embeddings.projection", width, 3, patch, patch)
    for block in (f"encoder.layer.{i}" for i in range(depth)):
        for name in ("attention.query", "attention.key", "attention.value", "output.dense"):
            layer(f"{block}.attention.{name}", width, width)
        layer(f"{block}.mlp.fc1", 32, width)
        layer(f"{block}.mlp.fc2", width, 32)
        for i in (1, 2):
            layer(f"{block}.norm{i}", width)
            tensors[f"{block}.layer_scale{i}.lambda1"] = rng.uniform(0.5, 1, width)
    layer("layernorm", width)
    return tensors


def write_encoder(folder, tensors=None, dtype=np.float32):
    """Writes a folder that `--encoder` takes, by default a ResNet, and returns its name."""
    folder.mkdir(exist_ok=True)
    tensors = {k: v.astype(dtype) for k, v in (tensors or resnet_tensors()).items()}
    safetensors.numpy.save_file(tensors, folder / "model.safetensors")
    return str(folder)


def tinted_clips(n=90, n_frames=1, seed=0):
    """16 px frames in three classes, told apart by a faint tint under strong changes of light."""
    rng = np.random.default_rng(seed)
    classes = np.arange(n) % 3
    light = rng.uniform(60, 190, (n, 1, 1, 1, 1))
    tint = 16 * np.eye(3)[classes].reshape(n, 1, 1, 1, 3)
    frames = (light + tint + rng.normal(0, 10, (n, n_frames, 16, 16, 3))).clip(0, 255)
    ids = [f"{seed}-{i}" for i in range(n)]
    return Collection(ids, ids, frames=frames.astype(np.uint8), classes=classes, kind="media")


WORDS = ["red", "green", "blue", "apple", "frog", "sea", "the", "is", "very", "of", "end", "note"]


def block_tensors(names, width, depth, rng):
    """Blocks whose layers are called `names`: three projections, output, two norms and the MLP."""
    tensors = {}
    sizes = [(width, width)] * 4 + [(width,)] * 2 + [(24, width), (width, 24)]
    for index in range(depth):
        for name, size in zip(names, sizes, strict=True):
            weight = rng.normal(0, 0.3 * size[-1] ** -0.5, size)
            tensors[f"{name.format(index)}.weight"] = weight if len(size) == 2 else 1 + weight
            tensors[f"{name.format(index)}.bias"] = rng.normal(0, 0.01, size[0])
    return tensors


def write_tokenizer(folder, template):
    vocabulary = {word: at for at, word in enumerate(["[UNK]", "[CLS]", "</s>", *WORDS])}
    tokenizer = tokenizers.Tokenizer(tokenizers.models.WordLevel(vocabulary, "[UNK]"))
    tokenizer.normalizer = tokenizers.normalizers.Lowercase()
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    specials = [("[CLS]", 1), ("</s>", 2)]
    tokenizer.post_processor = tokenizers.processors.TemplateProcessing(
        template, special_tokens=specials
    )
    tokenizer.save(str(folder / "tokenizer.json"))


def bert_tensors(width=32):
    rng = np.random.default_rng(0)
    names = [f"attention.self.{role}" for role in ("query", "key", "value")]
    names += ["attention.output.dense", "attention.output.LayerNorm", "output.LayerNorm"]
    names += ["intermediate.dense", "output.dense"]
    tensors = block_tensors([f"encoder.layer.{{}}.{name}" for name in names], width, 2, rng)
    for name, count, size in [
        ("word", 3 + len(WORDS), 1),
        ("position", 16, 0.1),
        ("token_type", 2, 0.1),
    ]:
        tensors[f"embeddings.{name}_embeddings.weight"] = rng.normal(0, size, (count, width))
    return tensors | {
        "embeddings.LayerNorm.weight": np.ones(width),
        "embeddings.LayerNorm.bias": np.zeros(width),
    }


def write_sentence_encoder(folder, dtype=np.float32):
    """A BERT that knows `WORDS`, and takes 16 tokens at a time."""
    write_encoder(folder, bert_tensors(), dtype)
    write_tokenizer(folder, "[CLS] $A </s>")
    (folder / "config.json").write_text('{"model_type": "bert", "num_attention_heads": 4}')
    return str(folder)


def write_siglip(folder, width=16):
    """Both towers, for pictures of 16 px."""
    rng, tensors = np.random.default_rng(0), {}
    names = [f"self_attn.{role}_proj" for role in ("q", "k", "v", "out")]
    names += ["layer_norm1", "layer_norm2", "mlp.fc1", "mlp.fc2"]
    for tower in ("text", "vision"):
        tensors |= block_tensors(
            [f"{tower}_model.encoder.layers.{{}}.{n}" for n in names], width, 2, rng
        )
    layers = {"text_model.head": (width, width), "text_model.final_layer_norm": (width,)}
    layers |= {f"vision_model.{name}": (width,) for name in ("post_layernorm", "head.layernorm")}
    layers |= {"vision_model.head.mlp.fc1": (24, width), "vision_model.head.mlp.fc2": (width, 24)}
    layers["vision_model.head.attention.out_proj"] = width, width
    layers["vision_model.embeddings.patch_embedding"] = width, 3, 8, 8
    shapes = {f"{name}.weight": shape for name, shape in layers.items()}
    shapes |= {f"{name}.bias": shape[:1] for name, shape in layers.items()}
    shapes |= {
        "text_model.embeddings.token_embedding.weight": (3 + len(WORDS), width),
        "text_model.embeddings.position_embedding.weight": (12, width),
        "vision_model.embeddings.position_embedding.weight": (4, width),
        "vision_model.head.probe": (1, 1, width),
        "vision_model.head.attention.in_proj_weight": (3 * width, width),
        "vision_model.head.attention.in_proj_bias": (3 * width,),
    }
    write_encoder(folder, tensors | {name: rng.normal(0, 0.3, s) for name, s in shapes.items()})
    write_tokenizer(folder, "$A </s>")
    (folder / "config.json").write_text(
        '{"model_type": "siglip", "vision_config": {"image_size": 16}}'
    )
    return str(folder)


def sentences(n=36, seed=0):
    """Text t is of kind t % 3, and its last word makes it differ from all others."""
    rng, fillers = np.random.default_rng(seed), WORDS[6:10]
    topics = [[WORDS[at % 3], WORDS[3 + at % 3]] * 2 for at in range(n)]
    return [" ".join([*topics[at], *rng.choice(fillers, 3), f"x{seed}y{at}"]) for at in range(n)]
