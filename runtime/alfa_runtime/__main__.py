"""`python -m alfa_runtime run|calibrate|bench|doctor`."""

import sys

from alfa_runtime.common.base import AlfaError, needs

if __name__ == "__main__":
    try:
        with needs("typer tqdm", "the command line"):
            from alfa_runtime.cli import calibrate, commands, shell
    except AlfaError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
    app = shell.new_app("Calibrate and stream gaze, without torch.")
    app.callback()(shell.version_option)
    for command in (commands.run, calibrate.calibrate, commands.bench, commands.doctor):
        app.command()(command)
    shell.launch(app)
