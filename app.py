"""What a Hugging Face Space runs. The same as `legible app`."""

import sys

from pipeline.cli import main

if __name__ == "__main__":
    main(["app", *sys.argv[1:]])
