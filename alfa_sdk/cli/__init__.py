"""The `alfa` command. Each command parses, calls one function and prints.

A command imports torch only once it runs, so that `alfa run` and `alfa --help` start fast.
"""

from alfa_runtime.cli import commands, shell
from alfa_sdk.cli import convert, deploy, personalize, research, train

app = shell.new_app(
    "Gaze tracking on the device, fitted to a person from five photos.", completion=True
)
app.callback()(shell.version_option)
for command in (
    personalize.demo, personalize.calibrate, personalize.personalize, deploy.export, commands.run,
    deploy.bench, commands.doctor, convert.compress, research.compare, research.explain,
    train.render, train.simulate,
):  # fmt: skip
    app.command()(command)
app.command("eval")(deploy.evaluate)
app.command("import")(convert.import_)
app.add_typer(convert.app, name="new")
app.add_typer(train.app, name="train")


def main() -> None:
    shell.launch(app)
