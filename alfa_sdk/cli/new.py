from alfa_runtime.cli.shell import new_app
from alfa_sdk.cli import options

app = new_app("Make an untrained model, for timing.")


@app.command()
def ego(
    out: options.ModelOut,
    preset: options.Preset = "paper",
    encoder: options.Encoder = None,
    settings: options.Settings = None,
    seed: options.Seed = 0,
) -> None:
    """Write an ego model with random weights."""
    from alfa_sdk.ego.config import configured
    from alfa_sdk.ego.model import new_network, save_model

    network = new_network(configured(preset, encoder, settings or ()), seed)
    save_model(out, network)
    count = sum(parameter.numel() for parameter in network.parameters())
    print(f"Wrote {out}: {count:,} parameters. It is untrained, so its answers mean nothing.")
