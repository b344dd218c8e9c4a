from alfa_runtime.cli.shell import ForceOption, new_app
from alfa_runtime.replacing import check_replaceable
from alfa_sdk.cli import options

app = new_app("Make an untrained model, for timing.")


@app.command()
def ego(
    out: options.ModelOut,
    preset: options.Preset = "paper",
    encoder: options.Encoder = None,
    settings: options.Settings = None,
    seed: options.Seed = 0,
    force: ForceOption = False,
) -> None:
    """Write an ego model with random weights."""
    check_replaceable(out, "model", force)
    from alfa_sdk.ego.config import configured
    from alfa_sdk.ego.model import new_network, save_model

    network = new_network(configured(preset, encoder, settings or ()), seed)
    save_model(out, network)
    count = sum(parameter.numel() for parameter in network.parameters())
    print(f"Wrote {out}: {count:,} parameters. It is untrained, so its answers mean nothing.")
