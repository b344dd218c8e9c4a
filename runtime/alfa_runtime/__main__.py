"""`python -m alfa_runtime run|bench|doctor`."""

from alfa_runtime.cli.bench import bench
from alfa_runtime.cli.doctor import doctor
from alfa_runtime.cli.run import run
from alfa_runtime.cli.shell import launch, new_app

if __name__ == "__main__":
    app = new_app("Stream gaze from an Alfa bundle, without torch.")
    for command in (run, bench, doctor):
        app.command()(command)
    launch(app)
