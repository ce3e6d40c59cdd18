from pipeline import DigitPipeline, FinetuneConfig, finetune


def narrow(images, labels):
    inked_columns = (images > 128).any(1).sum(1)
    return 1 - inked_columns / 20


pipe = DigitPipeline.from_pretrained("base")
for progress in finetune(pipe, FinetuneConfig(digits="0", iterations=10), reward=narrow, out="narrow-zeros"):
    print(progress.iteration, progress.metrics["reward"])
