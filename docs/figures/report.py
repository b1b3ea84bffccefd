"""Takes the picture in docs/report.md with Chromium. Its argument is the page to show."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from PIL import Image

OFFLINE = ["quic", "background-networking", "component-update", "sync", "gpu"]

path = Path(__file__).resolve().parents[1] / "img" / "report.png"
with tempfile.TemporaryDirectory() as profile:
    flags = ["--headless", "--no-first-run", "--hide-scrollbars", "--window-size=1000,1420"]
    flags += [f"--disable-{name}" for name in OFFLINE] + [
        f"--user-data-dir={profile}",
        f"--screenshot={path}",
    ]
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        flags.append("--no-sandbox")
    subprocess.run(["chromium", *flags, Path(sys.argv[1]).resolve().as_uri()], check=True)
Image.open(path).convert("RGB").quantize(64).save(path, optimize=True)
