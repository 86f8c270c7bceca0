"""Finds a pretrained model's files: in a folder, or on the Hugging Face Hub."""

import contextlib
import hashlib
import json
import logging
import re
from pathlib import Path
from typing import Any, NamedTuple

from ccjax.base.errors import InputError
from ccjax.data.frame_cache import spell_size

WEIGHTS = "model.safetensors"
# A repository and its revision.
NAMED = {
    "dinov2_small": ("facebook/dinov2-small", "ed25f3a31f01632728cabb09d1542f84ab7b0056"),
    "resnet18": ("timm/resnet18.a1_in1k", "491b427b45c94c7fb0e78b5474cc919aff584bbf"),
    "resnet50": ("timm/resnet50.a1_in1k", "767268603ca0cb0bfe326fa87277f19c419566ef"),
    "siglip2": ("google/siglip2-base-patch16-224", "75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2"),
    "minilm": (
        "sentence-transformers/all-MiniLM-L6-v2",
        "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
    ),
    "multilingual_minilm": (
        "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
        "e8f8c211226b894fcb81acc59f3b34ba3efd5f42",
    ),
}
SUPPORTED = (
    "ccjax runs DINOv2, ViT, SigLIP and ResNet on pictures, and BERT, RoBERTa, XLM-RoBERTa, MPNet "
    "and DistilBERT on texts"
)

_HUB_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*")
_log = logging.getLogger(__name__)


class Files(NamedTuple):
    """A model's files, each fetched when it is first needed.

    Attributes:
      name: A name in `NAMED`, a folder, a weights file, or a Hub id.
    """

    name: str

    def find(self, file: str) -> Path | None:
        """A file, or None if the model has no such thing."""
        local = Path(self.name).expanduser()
        if self.name not in NAMED and local.exists():
            path = (
                local / file
                if local.is_dir()
                else local
                if file == WEIGHTS
                else local.parent / file
            )
            return path if path.is_file() else None
        if self.name not in NAMED and not _HUB_ID.fullmatch(self.name):
            raise InputError(
                f"There is no encoder {self.name!r}. Give one of {', '.join(NAMED)}, a Hub id, "
                f"or a folder that holds a {WEIGHTS}."
            )
        repository, revision = NAMED.get(self.name) or (self.name, None)
        return _from_hub(repository, revision, file)

    def get(self, file: str) -> Path:
        if (path := self.find(file)) is None:
            raise InputError(f"The encoder {self.name} has no {file}.")
        return path

    def settings(self, file: str) -> dict[str, Any]:
        """An optional JSON file. Where it cannot be had, the family's usual settings apply."""
        with contextlib.suppress(Unreachable):
            if path := self.find(file):
                try:
                    return dict(json.loads(path.read_bytes()))
                except (ValueError, TypeError) as error:
                    raise InputError(f"{path} cannot be read: {error}.") from error
        return {}

    def digest(self) -> str:
        """Changes with the weights."""
        path = self.get(WEIGHTS)
        if re.fullmatch(r"[0-9a-f]{64}", name := path.resolve().name):  # The Hub's cache says it.
            return name[:16]
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()[:16]


class Unreachable(InputError):
    """The Hub did not give a file, and did not say that there is none."""


def _from_hub(repository: str, revision: str | None, file: str) -> Path | None:
    import huggingface_hub as hub

    cached = hub.try_to_load_from_cache(repository, file, revision=revision)
    if cached is not None:
        return Path(cached) if isinstance(cached, str) else None
    url = hub.hf_hub_url(repository, file, revision=revision)
    try:
        # This fails at once without a network, where the download would retry for half a minute.
        size = hub.get_hf_file_metadata(url, timeout=hub.constants.HF_HUB_ETAG_TIMEOUT).size or 0
        if size > 10**6:
            _log.info("Downloading %s from %s: %s.", file, repository, spell_size(size))
        return Path(hub.hf_hub_download(repository, file, revision=revision))
    except hub.errors.EntryNotFoundError:
        return None
    except Exception as error:  # What a dead network raises depends on the client's version.
        raise Unreachable(
            f"{file} of {repository} could not be downloaded ({type(error).__name__}).\n"
            f"If that name is right, fetch {url} where there is a network,\n"
            "then put it in a folder here and pass --encoder FOLDER."
        ) from error
