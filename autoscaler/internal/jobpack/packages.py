"""Installs the requirements file beside this one, and prints the folder that has the packages.

They go into a virtual environment that sees the image's packages, so pip neither repeats nor removes any of those.
The user's image runs this, so it must work from Python 3.8 on.
"""

import os
import site
import subprocess
import sys
import venv


def main() -> None:
    folder = os.path.dirname(os.path.abspath(__file__))
    environment = os.path.join(folder, "packages")
    venv.create(environment, system_site_packages=True, symlinks=True)
    packages = os.path.join(environment, "lib", "python{}.{}".format(*sys.version_info), "site-packages")
    # The image's Python may itself be in a virtual environment, which the new one would not see.
    with open(os.path.join(packages, "image.pth"), "w") as paths:
        paths.write("\n".join(site.getsitepackages()))
    install = [os.path.join(environment, "bin", "python"), "-m", "pip", "install", "--quiet", "--no-cache-dir"]
    options = ["--disable-pip-version-check", "--requirement", os.path.join(folder, "requirements.txt")]
    variables = {**os.environ, "RAY_RUNTIME_ENV_CREATE_WORKING_DIR": os.path.join(folder, "work")}
    if subprocess.run(install + options, env=variables, stdout=sys.stderr).returncode:
        sys.exit("podscale: pip cannot install the job's packages")
    print(packages)


main()
