"""save_images ARCHIVE builds the image, and one for the pods' sandboxes, and saves both."""

import sys
import tempfile
from pathlib import Path

from support.containers import ROOT, bare_debian, build_image, podman

if __name__ == "__main__":
    image = build_image("localhost/cuckood", ROOT / "docker/Dockerfile", ROOT, bare_debian(),
                        "--layers")
    with tempfile.TemporaryDirectory() as folder:
        dockerfile = Path(folder, "Dockerfile")
        dockerfile.write_text('ARG BASE\nFROM $BASE\nENTRYPOINT ["sleep", "1000d"]\nCMD []\n')
        sandbox = build_image("localhost/cuckood-sandbox", dockerfile, Path(folder), image)
    Path(sys.argv[1]).unlink(missing_ok=True)
    podman("save", "--multi-image-archive", "--output", sys.argv[1], image, sandbox)
