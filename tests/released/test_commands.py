"""The commands in the manual of commit b38d9d6."""

import shlex
from pathlib import Path

import pytest

from pipeline.cli import main
from pipeline.cli.arguments import parse

EXAMPLES = Path(__file__).parent / "examples"
# Each is run, with flags added that make it short.
SHORT = "--groups 2 --group-size 2 --steps 3"
COMMANDS = {
    "sample --checkpoint tuned --count 200 --seed 7 --out C.npz": "--count 2",
    "sample --digits 3,5 --guidance 4 --method interval --sampler euler --steps 4 --out C.png": "",
    "finetune --digits 5 --seconds 30 --ocr 0 --bold 1": f"--seconds 1 {SHORT} --out C",
    "finetune --iterations 5500 --coverage 1.5 --min-variety 0.87 --out my-tuned": f"--iterations 1 --digits 5 {SHORT}",
    "finetune --reward rewards.py:narrow --objective file.py:Imitate": f"--iterations 1 --digits 0 {SHORT} --out C",
    "deploy USER/SPACE --dry-run space": "",
}
# Other tests run the likes of these, which take long or need the Hub. Here their words must still be taken.
PARSED = [
    "app --host 0.0.0.0 --port 7861 --share --checkpoint a b --device cpu",
    "finetune --recipe original --digits 5 --iterations 100",
    "finetune --digits 058 --iterations 100 --recipe plain-grpo --min-variety 0 --anchor 0 --conv-rate 1 --kl 0",
    "finetune --recipe no-safeguards --log-with tensorboard --digits 5 --seconds 60 --out fives",
    "finetune --resume fives",
    "compare grpo nft nft,learning_rate=3e-4,kl=0.1 mine.py:Imitate --seeds 3 --seconds 20 --out race",
    "compare ddpo,learning_rate=5e-4,kl=0.04 original,kl=0.02 --seconds 120 --count 200 --read 0.9 --out slow",
    "evaluate base tuned --json",
    "pretrain --precision bf16 --out my-base",
    "pretrain --data mnist --resume my-base",
    "export tuned --out digits --push USER/MODEL",
    "deploy USER/SPACE --hardware cpu-basic --private",
]


@pytest.mark.parametrize("line", COMMANDS)
def test_a_command_runs(line, elsewhere, few_samples):
    for example, name in (("own_reward.py", "rewards.py"), ("own_objective.py", "file.py")):
        Path(name).write_text((EXAMPLES / example).read_text().partition("\npipe = ")[0])
    words = shlex.split(f"{line} {COMMANDS[line]}")
    main(words)
    assert Path(words[-1] if words[0] == "deploy" else words[words.index("--out") + 1]).stat().st_size


@pytest.mark.parametrize("line", PARSED)
def test_a_command_is_understood(line):
    assert parse(shlex.split(line)).command == line.split()[0]
