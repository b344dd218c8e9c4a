"""Published weights that training starts from. Nothing else is ever downloaded."""

from alfa_runtime.common.base import AlfaError, needs

IMAGENET_MEAN, IMAGENET_DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
"""Of red, green and blue, as published weights expect them."""


def hub_weights(name: str) -> str:
    """The path of a model's safetensors file, which is fetched once and then cached."""
    with needs("huggingface-hub", f"downloading {name}"):
        from huggingface_hub import hf_hub_download

    try:
        return hf_hub_download(name, "model.safetensors")
    except OSError as error:
        raise AlfaError(
            f"cannot download {name} from Hugging Face. Check the network; if the model is gated, "
            "accept its terms there and set HF_TOKEN."
        ) from error
